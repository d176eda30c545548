"""Where satellites are, and the way that their signals take to a receiver."""
