"""Sets and other outputs of a method, protocols and errors. This package needs NumPy only."""
