"""The simulated receiving hardware: its antenna, its oscillator and its front end."""
