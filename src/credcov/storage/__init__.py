"""Fingerprints, the block cache, result files, provenance and the lock."""
