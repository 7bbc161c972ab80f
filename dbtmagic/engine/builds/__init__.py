"""The build record: which definition each relation was last built from, and what follows from that."""
