"""What the families of studies have in common. Only reports import `rows`, `tables` and `axes`."""
