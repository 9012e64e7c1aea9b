"""The adapter to Snakemake. No other package knows of it."""
