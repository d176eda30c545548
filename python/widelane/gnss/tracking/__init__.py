"""Channels that follow each signal with a beam of its own."""
