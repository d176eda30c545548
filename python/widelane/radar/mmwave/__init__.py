"""Three-dimensional images of planar near-field scans. Start at migration.py."""
