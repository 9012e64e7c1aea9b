"""Studies of the Pitman-Yor posterior of P: chapter 3 of Franssen (2023)."""
