"""The columns that identify a cell, and a row of a study's results."""

CELL_KEY = ("truth", "n", "method", "level")
ROW_KEY = ("truth", "n", "method", "parameter", "set", "level")
