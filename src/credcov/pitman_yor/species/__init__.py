"""Species sampling: what the ties in a sample say about σ, M and the species not yet seen."""
