"""A position from a few milliseconds of samples."""
