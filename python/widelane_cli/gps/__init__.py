"""`widelane gps`."""
