"""The calibrated EBDNN beside its rivals, and the networks constructed in Franssen (2023)."""
