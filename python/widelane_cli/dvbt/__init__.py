"""`widelane dvbt`."""
