"""Checked rows, and how they came to be checked."""
