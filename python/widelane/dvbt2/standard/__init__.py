"""What EN 302 755 defines."""
