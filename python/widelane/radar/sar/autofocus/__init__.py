"""Corrections of the antenna's path, found from the pulses."""
