"""Keeps a CPU's working memory from one step to the next."""

import ctypes
import importlib.util
import os
import platform

# mallopt's options, as in malloc.h. Other arenas than the first map every large block anew.
_SETTINGS = {"M_ARENA_MAX": (-8, 1), "M_MMAP_MAX": (-4, 0), "M_TRIM_THRESHOLD": (-1, -1)}


def keep_freed_memory() -> None:
    """Call it before JAX starts its threads. It does nothing where an accelerator may train.

    XLA allocates a step's temporaries anew each time, and glibc gives so large a block back to the
    kernel. Faulting its pages in again can take as long as the arithmetic.
    """
    has_plugin = any(map(importlib.util.find_spec, ("jax_plugins", "libtpu")))
    is_cpu = os.environ.get("JAX_PLATFORMS") == "cpu" or not has_plugin
    if is_cpu and platform.libc_ver()[0] == "glibc":
        for option, value in _SETTINGS.values():
            ctypes.CDLL(None).mallopt(option, value)
