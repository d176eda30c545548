"""Places on the Earth, and the height of its sea level."""
