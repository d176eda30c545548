"""Synthetic-aperture imaging."""
