"""The reader of users' tables."""
