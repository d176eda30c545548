"""What must be settled before NumPy is imported."""

import os
from importlib.metadata import version
from pathlib import Path

# NumPy 1 leaves its AVX-512 sin, exp and the like when an output happens to lie right after its
# input. The last bit then depends on the heap, and tests compare whole runs bit for bit.
if version("numpy").startswith("1.") and "avx512dq" in Path("/proc/cpuinfo").read_text():
    os.environ.setdefault("NPY_DISABLE_CPU_FEATURES", "AVX512F AVX512_SKX")
