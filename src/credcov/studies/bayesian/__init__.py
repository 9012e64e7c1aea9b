"""Truths and methods made from a NumPyro, PyMC or Stan model."""
