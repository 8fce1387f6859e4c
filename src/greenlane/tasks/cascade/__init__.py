"""cascade: models asked in turn, then a person."""
