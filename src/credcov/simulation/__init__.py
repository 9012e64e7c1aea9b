"""Studies in memory: seeding, running and scoring replicates, and aggregating their rows."""
