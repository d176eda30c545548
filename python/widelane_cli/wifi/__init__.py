"""`widelane wifi`."""
