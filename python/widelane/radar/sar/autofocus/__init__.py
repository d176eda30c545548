"""Corrections of the antenna's path, found from the pulses.

focus.py runs the search: coarsely by the drift between subapertures, and then finely by the phase
of bright points (coherent.py). witnesses.py decides whether the result stands.
"""
