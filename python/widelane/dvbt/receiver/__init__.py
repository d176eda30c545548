"""Search, tracking and decoding joined into a receiver."""
