"""Calibration of one score: `curves` fits the maps, and `tables` stores and judges them."""
