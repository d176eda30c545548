"""From samples to soft bits, for symbols whose timing is known."""
