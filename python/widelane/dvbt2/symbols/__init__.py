"""From samples to equalised cells, once the timing is known."""
