"""Performance measures, which studies and `summarise` share."""
