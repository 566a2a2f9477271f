"""Finding files in a folder or an archive, as users download them."""

import lzma
import os
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from motion_jax.files.errors import InputError
from motion_jax.files.limits import MAX_ARCHIVE_BYTES, check_size

_ARCHIVE_ENDINGS = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
_HIDDEN = (".", "__MACOSX")


@contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    """Yields `path` itself or, for an archive, a temporary copy of its content."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    if path.is_dir() or not path.name.lower().endswith(_ARCHIVE_ENDINGS):
        yield path
        return
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / path.name
        folder.mkdir()
        try:
            _extract(path, folder)
        except (
            tarfile.TarError,
            zipfile.BadZipFile,
            lzma.LZMAError,
            zlib.error,
            EOFError,
        ) as error:
            cause = str(error).splitlines()[0]
            raise InputError(f"{path} cannot be unpacked ({cause}). Download it again.") from None
        content = [path for path in folder.iterdir() if not path.name.startswith(_HIDDEN)]
        yield content[0] if len(content) == 1 else folder


def _extract(path: Path, folder: Path) -> None:
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            check_size(path, sum(e.file_size for e in archive.infolist()), MAX_ARCHIVE_BYTES)
            archive.extractall(folder)
        return
    with tarfile.open(path) as tar:
        size = 0
        for member in tar:
            size += member.size
            check_size(path, size, MAX_ARCHIVE_BYTES)
            tar.extract(member, folder, filter="data")


def find_files(root: Path, suffixes: Collection[str]) -> list[Path]:
    """Sorted files under `root` (or `root` itself), less hidden ones and macOS's shadow copies."""
    if root.is_file():
        return [root]
    found, visited = [], set()
    for folder, children, names in os.walk(root, followlinks=True):
        visited.add(Path(folder).resolve())  # Subsets are often links; one may lead in a circle.
        children[:] = [
            child
            for child in children
            if not child.startswith(_HIDDEN) and Path(folder, child).resolve() not in visited
        ]
        found += [Path(folder, name) for name in names if not name.startswith(_HIDDEN)]
    return sorted(path for path in found if path.suffix.lower() in suffixes)
