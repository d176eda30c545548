"""The types and parts from which users write programs."""
