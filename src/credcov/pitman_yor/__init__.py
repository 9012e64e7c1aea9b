"""The Pitman-Yor process: its posterior, and the samples that it is fitted to."""
