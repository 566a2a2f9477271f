"""Named arrays from `.npz` files and pickles, read so that no file can run code."""

import contextlib
import io
import math
import pickle
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import scipy.sparse

from motion_jax.files.errors import InputError
from motion_jax.files.limits import MAX_ARRAY_BYTES, check_file, check_size


def read_npz(path: Path, keys: Collection[str]) -> dict[str, np.ndarray]:
    """Those of `keys` that the file has. Other entries, which may be pickles, stay unread."""
    check_file(path, MAX_ARRAY_BYTES)
    arrays = {}
    try:
        with zipfile.ZipFile(path) as archive:
            entries = [e for e in archive.infolist() if e.filename.removesuffix(".npy") in keys]
            check_size(path, sum(entry.file_size for entry in entries), MAX_ARRAY_BYTES)
            for entry in entries:
                key = entry.filename.removesuffix(".npy")
                with archive.open(entry) as stream:
                    try:
                        arrays[key] = np.lib.format.read_array(stream, allow_pickle=False)
                    except (ValueError, MemoryError) as error:
                        raise InputError(
                            f"{path}: '{key}' is no plain array ({error}). "
                            "Save it again as numbers or text."
                        ) from None
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise InputError(f"{path} is no whole .npz file ({error}). Copy it again.") from None
    return arrays


def read_pickle(path: Path, keys: Collection[str]) -> dict[str, np.ndarray]:
    """Those of `keys` in a pickled dict of NumPy, chumpy or sparse arrays, each made dense."""
    with _unpickling(path), path.open("rb") as stream:
        content = _ArrayUnpickler(stream, encoding="latin1").load()
        return {key: _dense(content[key]) for key in keys if key in content}


def read_joblib(path: Path) -> Any:
    """Dicts and lists of NumPy arrays, as `joblib.dump` writes them: plain, zlib or gzip."""
    with _unpickling(path):
        data = path.read_bytes()
        if not data.startswith(pickle.PROTO):
            data = zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(data, MAX_ARRAY_BYTES + 1)
            check_size(path, len(data), MAX_ARRAY_BYTES)
        return _JoblibUnpickler(io.BytesIO(data)).load()


@contextlib.contextmanager
def _unpickling(path: Path) -> Iterator[None]:
    check_file(path, MAX_ARRAY_BYTES)
    try:
        yield
    except InputError:
        raise
    except _ForeignClass as name:
        raise InputError(
            f"{path} names {name}, which is no array type, so nothing in it was run. "
            "Use the file as it was first written, or save its arrays as .npz."
        ) from None
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise InputError(f"{path} is no whole pickle of arrays ({error}). Copy it again.") from None


class _ForeignClass(Exception):
    pass


class _StandIn:
    """Keeps the state of a pickled object, in place of the class that would interpret it."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.state = state

    def dense(self) -> np.ndarray:
        raise NotImplementedError


class _Chumpy(_StandIn):
    def dense(self) -> np.ndarray:
        return _dense(self.state["x"])


class _ChumpySelection(_StandIn):
    def dense(self) -> np.ndarray:
        chosen = _dense(self.state["a"]).ravel()[_dense(self.state["idxs"])]
        return chosen.reshape(self.state.get("preferred_shape") or -1)


class _SparseColumns(_StandIn):
    layout = scipy.sparse.csc_array

    def dense(self) -> np.ndarray:
        parts = tuple(_dense(self.state[key]) for key in ("data", "indices", "indptr"))
        rows, columns = self.state.get("_shape") or self.state["shape"]
        if 8 * rows * columns > MAX_ARRAY_BYTES:
            raise ValueError("a sparse matrix is past the size limit")
        matrix = self.layout(parts, shape=(rows, columns))
        matrix.check_format()  # SciPy's C code trusts the indices.
        return matrix.toarray()


class _SparseRows(_SparseColumns):
    layout = scipy.sparse.csr_array


class _Dtype(_StandIn):
    """Rebuilds a plain dtype from its code. A pickle that sets a real dtype's state can make
    NumPy read its bytes as object pointers."""

    def __init__(self, code: str, *_flags: object) -> None:
        self.code = code

    def plain(self) -> np.dtype:
        dtype = np.dtype(self.code)
        if dtype.kind not in "biufSU":
            raise ValueError(f"an array has the type {self.code}")
        return dtype.newbyteorder(self.state[1])  # type: ignore[index]


class _Array(_StandIn):
    def __init__(self, *_arguments: object) -> None:
        pass

    def dense(self) -> np.ndarray:
        *_, shape, dtype, fortran, data = self.state
        return _from_buffer(data, dtype, shape, "F" if fortran else "C")


class _JoblibArray(_StandIn):
    """Says what the bytes are that follow it in the file, outside the pickle's own opcodes."""

    def read(self, stream: io.BytesIO) -> np.ndarray:
        shape, dtype = self.state["shape"], self.state["dtype"]
        if self.state.get("numpy_array_alignment_bytes"):
            stream.read(stream.read(1)[0])
        data = stream.read(math.prod(map(int, shape)) * dtype.plain().itemsize)
        return _from_buffer(data, dtype, shape, self.state["order"])


def _from_buffer(data: Any, dtype: Any, shape: Any = (), order: Any = "C") -> np.ndarray:
    raw = data.encode("latin1") if isinstance(data, str) else data
    return np.frombuffer(raw, dtype.plain()).reshape(shape, order=order)


def _dense(value: Any) -> np.ndarray:
    return value.dense() if isinstance(value, _StandIn) else np.asarray(value)


def _empty_stand_in(kind: type, _base: object, _state: object) -> _StandIn:
    if not issubclass(kind, _StandIn):
        raise _ForeignClass(kind.__name__)
    return kind()


_ALLOWED: dict[str, Callable[..., Any]] = {
    "numpy.ndarray": _Array,
    "numpy.dtype": _Dtype,
    "numpy.core.multiarray._reconstruct": _Array,
    "numpy.core.multiarray.scalar": lambda dtype, data: _from_buffer(data, dtype).item(),
    "numpy.core.numeric._frombuffer": _from_buffer,
    "joblib.numpy_pickle.NumpyArrayWrapper": _JoblibArray,
    "builtins.set": set,
    "builtins.object": object,
    "builtins.bytes": lambda: b"",  # How protocol 2 spells an empty array's data.
    "copyreg._reconstructor": _empty_stand_in,
    "_codecs.encode": lambda text, _encoding: text.encode("latin1"),
    "chumpy.ch.Ch": _Chumpy,
    "chumpy.reordering.Select": _ChumpySelection,
    "scipy.sparse.csc.csc_matrix": _SparseColumns,
    "scipy.sparse.csc.csc_array": _SparseColumns,
    "scipy.sparse.csr.csr_matrix": _SparseRows,
    "scipy.sparse.csr.csr_array": _SparseRows,
}
_RENAMED = {"__builtin__": "builtins", "copy_reg": "copyreg"}


class _ArrayUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        # NumPy 2 and SciPy 1.8 put an underscore before their submodules.
        spelling = f"{_RENAMED.get(module, module).replace('._', '.')}.{name}"
        if spelling not in _ALLOWED:
            raise _ForeignClass(f"{module}.{name}")
        return _ALLOWED[spelling]


class _JoblibUnpickler(pickle._Unpickler):
    """The unpickler that is written in Python, since only it can be stopped after an object."""

    find_class = _ArrayUnpickler.find_class
    stack: list[Any]

    def __init__(self, stream: io.BytesIO) -> None:
        super().__init__(stream)
        self.stream = stream

    def load_build(self) -> None:
        state, target = self.stack.pop(), self.stack[-1]
        if not isinstance(target, _StandIn):
            raise ValueError("it sets the state of something other than an array")
        target.state = state
        if isinstance(target, _JoblibArray):
            self.stack[-1] = target.read(self.stream)
        elif isinstance(target, _Array):
            self.stack[-1] = target.dense()

    dispatch: ClassVar[Any] = pickle._Unpickler.dispatch | {pickle.BUILD[0]: load_build}
