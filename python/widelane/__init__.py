"""The engines of gr-widelane: NumPy in, NumPy and dataclasses out, and no GNU Radio."""

from widelane.errors import InputError

__all__ = ["InputError", "__version__"]
__version__ = "0.1.0"
