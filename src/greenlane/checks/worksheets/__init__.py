"""Worksheets: written by sample, and recognised by fit and audit."""
