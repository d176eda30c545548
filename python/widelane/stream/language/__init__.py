"""The types and parts from which users write programs, and what their operations compute."""
