"""Navigation messages: finding their frames in symbols, and reading their fields."""
