"""The frame and its signalling, as EN 300 744 defines them."""
