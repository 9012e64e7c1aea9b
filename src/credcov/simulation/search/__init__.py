"""Searches over a study's settings: for the lowest coverage, and for a target coverage."""
