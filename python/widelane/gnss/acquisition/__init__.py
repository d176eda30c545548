"""The search for satellites in Doppler and code phase."""
