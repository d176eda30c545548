"""Where the simulated array is at each moment, and which way it faces."""
