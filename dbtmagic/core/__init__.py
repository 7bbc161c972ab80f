"""The session's work: query cells, builds, consent, definitions and saving."""
