"""Argument parsing and reading users' files."""
