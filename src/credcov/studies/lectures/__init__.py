"""The claims of Kleijn (2018), each tested by simulation."""
