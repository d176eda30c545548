"""What runs a compiled program: native code, or the reference interpreter.

emit.py writes a program as LLVM text, and native.py compiles and runs that. The writer is a chain
of classes, each of which builds on the one before: Instructions, Values, Channels, and the writer
of statements in emit.py. layout.py has what the text and the code that runs it must agree on.
"""
