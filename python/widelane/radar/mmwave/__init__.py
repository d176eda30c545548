"""Three-dimensional images of planar near-field scans."""
