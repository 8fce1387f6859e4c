"""The lane: it draws the rows to check, and releases a batch once a bound covers it."""
