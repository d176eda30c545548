"""Finds a signal, and its frequency, clock and timing."""
