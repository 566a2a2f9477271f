"""Named arrays from `.npz` files, read so that no file can run code."""

import zipfile
from collections.abc import Collection
from pathlib import Path

import numpy as np

from motion_jax.files.errors import InputError, blaming
from motion_jax.files.limits import (
    MAX_ARRAY_BYTES,
    check_file,
    check_unpacked,
    check_zip_method,
    room_to_unpack,
)


def read_npz(path: Path, keys: Collection[str]) -> dict[str, np.ndarray]:
    """Those of `keys` that the file has. Other entries, which may be pickles, stay unread."""
    check_file(path, MAX_ARRAY_BYTES)
    with blaming(f"{path} is no whole .npz file", "Copy it again."), zipfile.ZipFile(path) as file:
        entries = {entry.filename.removesuffix(".npy"): entry for entry in file.infolist()}
        wanted = {key: entry for key, entry in entries.items() if key in keys}
        size = sum(entry.file_size for entry in wanted.values())
        check_unpacked(path, size, room_to_unpack(path, MAX_ARRAY_BYTES))
        arrays = {}
        for key, entry in wanted.items():
            check_zip_method(path, entry)
            with file.open(entry) as stream:
                try:
                    arrays[key] = np.lib.format.read_array(stream, allow_pickle=False)
                except (ValueError, MemoryError) as error:  # Its header may claim any size.
                    raise InputError(
                        f"{path}: '{key}' is no plain array ({error}). "
                        "Save it again as numbers or text."
                    ) from None
        return arrays
