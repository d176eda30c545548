"""Every setting that users choose, declared once with its unit, default, range and description.

There is one module for each area. Engines check their arguments against these declarations,
engines and blocks take their defaults from them, and the command makes its options from them.
A test holds the GRC definitions to them.

Nothing here imports NumPy, so that the command can show its help on a broken install.
"""
