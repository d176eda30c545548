"""`widelane doctor`."""
