"""Limits, the sharing of the 5%, and the choice among proved thresholds."""
