"""Regression on a user's table: `regress`, and the scikit-learn estimator `EBDNN`."""
