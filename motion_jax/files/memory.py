"""Tells glibc when to keep freed memory. Faulting pages in again can cost as much as arithmetic."""

import ctypes
import importlib.util
import os
import platform

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD, _MMAP_MAX, _ARENA_MAX = -1, -2, -3, -4, -8  # malloc.h
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def keep_freed_memory() -> None:
    """All of it, for training on a CPU, where XLA allocates a step's temporaries anew each time.

    Call it before JAX starts its threads. It does nothing where an accelerator may train.
    """
    has_plugin = any(map(importlib.util.find_spec, ("jax_plugins", "libtpu")))
    if os.environ.get("JAX_PLATFORMS") == "cpu" or not has_plugin:
        # Other arenas than the first map every large block anew.
        _set({_ARENA_MAX: 1, _MMAP_MAX: 0, _TRIM_THRESHOLD: -1})


def keep_small_blocks() -> None:
    """Enough for NumPy's temporaries, which every frame of a video makes again."""
    sizes = {_MMAP_THRESHOLD: 32 << 20, _TRIM_THRESHOLD: 128 << 20, _TOP_PAD: 16 << 20}
    # Every arena keeps that much, and by default there are eight for each core.
    _set(sizes | {_ARENA_MAX: 2 * (os.cpu_count() or 1)})


def give_back_memory() -> None:
    if _GLIBC:
        _GLIBC.malloc_trim(0)


def _set(options: dict[int, int]) -> None:
    if _GLIBC:
        for option, value in options.items():
            _GLIBC.mallopt(option, value)
