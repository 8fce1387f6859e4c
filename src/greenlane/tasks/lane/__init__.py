"""The lane: add batches, check what it draws, and release them under a promise."""
