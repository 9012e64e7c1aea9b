"""Running studies: the supervised worker, the planner, a local executor and Snakemake."""
