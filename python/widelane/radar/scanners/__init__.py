"""Near-field scans of any geometry: several antennas, any positions, and a medium."""
