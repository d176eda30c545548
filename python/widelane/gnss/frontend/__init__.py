"""What every signal of a band shares: aligned elements, and sums over their samples."""
