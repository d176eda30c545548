"""Decides what may be trusted: which signals, which measurements, and which fixes."""
