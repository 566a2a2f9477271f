"""Whether what is installed can also be imported."""

import contextlib
import logging
import platform
from collections.abc import Iterator
from importlib import metadata

from motion_jax.files.errors import InputError, warn
from motion_jax.files.extras import EXTRAS, imported, is_installed
from motion_jax.version import __version__

# Per package, the module to import. Some load their real work lazily, or hide that it failed.
REQUIRED = {
    "numpy": "numpy",
    "scipy": "scipy.optimize",
    "ml-dtypes": "ml_dtypes",
    "jax": "jax",
    "flax": "flax.linen",
    "optax": "optax",
    "chex": "chex",
    "orbax-checkpoint": "orbax.checkpoint",
    "tensorflow-metadata": "tensorflow_metadata.proto.v0.schema_pb2",
    "tensorflow-datasets": "tensorflow_datasets.core",
    "array-record": "array_record.python.array_record_module",
    "grain": "grain",
    "joblib": "joblib",
    "ml-collections": "ml_collections",
    "safetensors": "safetensors.numpy",
    "flatbuffers": "flatbuffers",
    "pillow": "PIL.Image",
    "lazy-loader": "lazy_loader",
    "tqdm": "tqdm",
    "wrapt": "wrapt",
}
_ALSO_SHOWN = ("jaxlib", "jax-cuda12-plugin", "jax-cuda13-plugin", "libtpu", "protobuf")


def required() -> str:
    faults = []
    for package, module in REQUIRED.items():
        try:
            with _unlogged():
                imported(module, package)
        except InputError as error:
            faults.append(str(error))
    if faults:
        raise InputError("\n    ".join(faults))
    versions = [f"Python {platform.python_version()}", f"motion-jax {__version__}"]
    for package in (*REQUIRED, *_ALSO_SHOWN):
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions.append(f"{package} {metadata.version(package)}")
    return ", ".join(versions)


def optional() -> str:
    """A broken extra is only a warning, since most training needs none."""
    found: dict[str, list[str]] = {"installed": [], "not installed": [], "broken": []}
    for extra, modules in EXTRAS.items():
        state = "installed" if all(map(is_installed, modules)) else "not installed"
        for module, package in modules.items() if state == "installed" else ():
            try:
                imported(module, package)
            except InputError as error:
                state = "broken"
                warn(f"The '{extra}' extra will not work. {error}")
        found[state].append(extra)
    return "; ".join(f"{state}: {', '.join(names)}" for state, names in found.items() if names)


@contextlib.contextmanager
def _unlogged() -> Iterator[None]:
    """TFDS logs a traceback when its import fails."""
    before = logging.root.manager.disable
    logging.disable()
    try:
        yield
    finally:
        logging.disable(before)
