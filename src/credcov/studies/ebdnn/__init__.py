"""The simulation study of Franssen (2023), section 6.3."""
