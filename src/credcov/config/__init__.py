"""Building a `Study` from a YAML file, or from the arguments of `simulate`."""
