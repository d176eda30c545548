"""The GPS blocks."""
