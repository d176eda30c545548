"""Range compression and back-projection."""
