"""From soft bits to transport packets."""
