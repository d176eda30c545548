"""`widelane mmwave`."""
