"""From correlations to observations, and from those to position and time."""
