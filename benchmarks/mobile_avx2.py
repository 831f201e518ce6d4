"""Makes XNNPACK, in this process only, choose the kernels that it would on a CPU with nothing past AVX2.

Such a CPU has no int8 dot products. XNNPACK has no switch for this, so its record of the CPU's features is
found in LiteRT's symbol table, and the later ones are cleared before any kernel is chosen. It needs x86
Linux, `nm`, and a LiteRT that keeps its symbols, as 2.3 does. The core and its caches stay this machine's.
"""

import ctypes
import subprocess
from pathlib import Path

import ai_edge_litert.interpreter

LIBRARY = Path(ai_edge_litert.interpreter.__file__).with_name("libpywrap_litert_common.so")
ARCH_FLAGS = 1  # Which 64-bit word of `xnn_hardware_config` holds the features.
UP_TO_AVX2 = 0xFF  # In `xnn_arch_flags`: SSE, SSE2, SSSE3, SSE4.1, AVX, F16C, FMA3 and AVX2.


def symbol_addresses():
    maps = Path("/proc/self/maps").read_text().splitlines()
    start = min(int(line.partition("-")[0], 16) for line in maps if line.endswith(LIBRARY.name))
    listing = subprocess.run(["nm", "--defined-only", LIBRARY], capture_output=True, text=True, check=True)
    rows = (line.split() for line in listing.stdout.splitlines())
    return {name: start + int(offset, 16) for offset, _, name in rows}


def keep_to_avx2():
    """Call it before the first interpreter is made. Returns the kernels now chosen for matrix products."""
    addresses = symbol_addresses()
    names = {address: name for name, address in addresses.items()}

    def struct_from(function):
        returning_pointer = ctypes.CFUNCTYPE(ctypes.POINTER(ctypes.c_uint64), ctypes.c_uint32)
        return returning_pointer(addresses[function])(0)

    struct_from("xnn_init_hardware_config")[ARCH_FLAGS] &= UP_TO_AVX2
    kernels = []
    for kind in ("f32", "qs8_qc8w"):
        words = struct_from(f"xnn_init_{kind}_gemm_config")[:16]
        kernels.append(next(names[word] for word in words if "ukernel" in names.get(word, "")))
    if "fma3" not in kernels[0] or "avx2" not in kernels[1]:
        raise RuntimeError(f"This LiteRT keeps its record in another way, and chose {kernels}.")
    return kernels
