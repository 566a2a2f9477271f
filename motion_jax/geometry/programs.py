"""Keeps traced programs on disk, so that a command's second run does not trace them again.

JAX's own cache keeps compiled code, but finds it by the traced program, and tracing takes seconds.
An entry's name is a digest of all that the trace depends on, so an upgrade only leaves it unused.
A function that is given a user's code is traced every time, since that code may have changed.
"""

import contextlib
import dataclasses
import functools
import hashlib
import json
import sys
import threading
import types
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

from motion_jax.files import caches
from motion_jax.files.memory import give_back_memory

_LIBRARIES = ("jax", "jaxlib", "flax", "optax", "numpy")


class _Foreign(Exception):
    """A value whose meaning is not settled by this package's source."""


def kept_jit(function: Callable[..., Any], static: int = 0) -> Callable[..., Any]:
    """`jax.jit`, with its first `static` arguments static. `jax.export` must take its result."""
    plain = jax.jit(function, static_argnums=range(static))
    loaded: dict[Any, Callable[..., Any] | None] = {}
    loading = threading.Lock()

    def load(fixed: tuple, leaves: list[Any], tree: Any) -> Callable[..., Any] | None:
        def flat(*leaves: Any) -> Any:
            return function(*fixed, *jax.tree.unflatten(tree, leaves))

        def trace() -> bytes:
            return bytes(jax.export.export(jax.jit(flat))(*leaves).serialize())

        try:
            name = _name(function, fixed, tree, [repr(_kind(leaf)) for leaf in leaves])
        except _Foreign:
            return None
        exported = jax.export.deserialize(bytearray(caches.remembered(name, trace)))

        def call(*leaves: Any) -> Any:
            return exported.call(*leaves)

        call.__name__ = function.__name__  # for profiles, and for the compiled code's file
        return jax.jit(call)

    @functools.wraps(function)
    def run(*arguments: Any) -> Any:
        if not caches.is_on():
            return plain(*arguments)
        fixed, (leaves, tree) = arguments[:static], jax.tree.flatten(arguments[static:])
        if any(isinstance(leaf, jax.core.Tracer) for leaf in leaves):
            return plain(*arguments)
        with loading:
            if is_new := (key := (fixed, tree, *map(_kind, leaves))) not in loaded:
                loaded[key] = load(fixed, leaves, tree)
        result = call(*leaves) if (call := loaded[key]) else plain(*arguments)
        if is_new:
            give_back_memory()  # Loading compiled code frees tens of megabytes in small pieces.
        return result

    return run


def initial_shapes(initialise: Callable[..., Any], *settings: Any) -> dict[str, Any]:
    """The shapes of the nested dicts that `initialise(*settings, key)` makes."""

    def trace() -> dict[str, Any]:
        return jax.eval_shape(lambda: initialise(*settings, jax.random.key(0)))

    def stored() -> bytes:
        return json.dumps(jax.tree.map(lambda a: [a.shape, a.dtype.name], trace())).encode()

    with contextlib.suppress(_Foreign):
        if caches.is_on():
            found = json.loads(caches.remembered(_name(initialise, settings), stored))
            return jax.tree.map(
                lambda pair: jax.ShapeDtypeStruct(tuple(pair[0]), pair[1]),
                found,
                is_leaf=lambda node: isinstance(node, list),
            )
    return trace()


def _kind(leaf: Any) -> tuple[Any, int]:
    """An exported program is fixed to a number of devices too."""
    return jax.typeof(leaf), len(leaf.devices()) if isinstance(leaf, jax.Array) else 1


def _name(function: Callable[..., Any], *arguments: Any) -> str:
    settings = {k: v for k, v in jax.config.values.items() if "cache" not in k}
    versions = [getattr(sys.modules.get(name), "__version__", None) for name in _LIBRARIES]
    context = _source_digest(), versions, jax.devices()[0].device_kind, str(settings)
    digest = hashlib.sha256(repr(_described((context, function, arguments))).encode())
    return f"{function.__name__}-{digest.hexdigest()[:32]}"


@functools.cache
def _source_digest() -> str:
    """Source that has changed under this process may not be what it runs."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    if any(path.stat().st_ctime > caches.STARTED for path in sources):
        raise _Foreign
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


def _described(value: Any) -> Any:
    """In plain values, which are the same in every process."""
    if value is None or isinstance(value, bool | int | float | str | np.generic):
        return value
    if isinstance(value, np.ndarray):
        return value.dtype.name, value.shape, hashlib.sha256(value.tobytes()).hexdigest()
    if isinstance(value, type | types.FunctionType):
        package = value.__module__.partition(".")[0]
        if package not in ("motion_jax", "builtins", *_LIBRARIES) or "<" in value.__qualname__:
            raise _Foreign
        return value.__module__, value.__qualname__
    if isinstance(value, jax.tree_util.PyTreeDef):
        return _described((value.node_data(), value.children()))
    if isinstance(value, Mapping):
        return _described(list(value.items()))
    if isinstance(value, frozenset):
        return sorted(repr(_described(member)) for member in value)
    if isinstance(value, tuple | list):
        return [_described(part) for part in (type(value), *value)]
    if dataclasses.is_dataclass(value):
        fields = (getattr(value, field.name) for field in dataclasses.fields(value))
        return _described((type(value), *fields))
    if type(value).__module__.startswith("jax.") and hasattr(value, "fun"):  # a `Partial`'s
        return _described(value.fun)
    raise _Foreign
