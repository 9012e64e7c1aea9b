"""The published procedure on a GPU, for many data sets at once."""
