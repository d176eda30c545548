"""Synthetic-aperture imaging. Start at imager.py, which joins the other parts."""
