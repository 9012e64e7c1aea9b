"""A table and a figure for each species study."""
