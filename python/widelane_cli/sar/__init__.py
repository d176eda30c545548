"""`widelane sar`."""
