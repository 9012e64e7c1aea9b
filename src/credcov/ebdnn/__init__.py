"""Empirical Bayes deep neural networks: a trained basis with a Gaussian posterior on top."""
