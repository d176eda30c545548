"""What both kinds of imaging share: images, windows, point targets and the reading of files."""
