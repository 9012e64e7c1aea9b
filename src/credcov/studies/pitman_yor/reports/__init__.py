"""Tables and figures of the Pitman-Yor studies."""
