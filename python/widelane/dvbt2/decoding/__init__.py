"""From cells to signalling and transport packets."""
