"""The models behind the studies of Kleijn (2018), as plain functions on arrays."""
