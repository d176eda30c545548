"""Blocks for recordings and radios."""
