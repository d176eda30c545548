"""Phase histories, tracks and height maps on disk."""
