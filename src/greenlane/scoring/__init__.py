"""Ways to rank and calibrate rows, each of which knows the rows that taught it."""
