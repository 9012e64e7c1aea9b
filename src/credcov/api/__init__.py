"""The public functions that run studies. They join the engine to the built-in kinds."""
