"""`credcov.species`: sample coverage and forecasts of new species for a user's own data."""
