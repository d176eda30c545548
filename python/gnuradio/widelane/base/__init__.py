"""The base classes of all blocks, which deal with the scheduler's pitfalls once."""
