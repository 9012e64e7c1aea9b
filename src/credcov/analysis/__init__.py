"""The public functions for a user's own data."""
