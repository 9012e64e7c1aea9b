"""The built-in studies: one directory per family, with its kinds listed in kinds.toml."""
