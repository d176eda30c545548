"""Sweeps in the files that instruments write."""
