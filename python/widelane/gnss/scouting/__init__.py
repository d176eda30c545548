"""What is made of searches: the faults of the radio, and the signals of spoofers."""
