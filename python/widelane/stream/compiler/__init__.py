"""The passes that check a program and make it fast.

Each takes or makes the typed form of ir.py. They run in this order:

check       reads the Python source, and inlines the whole program into one body
fold        folds constants, unrolls short loops, and keeps short arrays in scalars
fuse        joins simple stages of a pipe into one
vectorize   chooses how many items each stage handles at once
tables      replaces costly code that depends on few bits with a look-up

The first pass is a chain of classes, each of which builds on the one before: Builder, Operators,
BuiltIns, Expressions, Sequences, Messages, Statements, and the checker itself.
"""
