"""Stream Program."""
