"""What runs a compiled program: native code, or the reference interpreter."""
