"""The optional packages that some outputs need."""

import importlib
from types import ModuleType

from motion_jax.files.errors import InputError

_EXTRAS = {
    "av": "video",
    "viser": "viewer",
    "sklearn": "analysis",
    "matplotlib": "analysis",
    "huggingface_hub": "encoders",
    "tokenizers": "encoders",
    "pillow_heif": "heic",
    "cv2": "video",
}
_PYPI_NAMES = {"sklearn": "scikit-learn", "cv2": "opencv-python-headless"}
NEEDED_FOR = {".mp4": "av", ".html": "viser"}


def require(package: str, purpose: object) -> ModuleType:
    """Imports `package`, or says how to install it. `purpose` is the file or job that needs it."""
    try:
        return importlib.import_module(package)
    except ModuleNotFoundError:
        raise InputError(
            f"{purpose} needs the {package} package, which is in the '{_EXTRAS[package]}' and "
            f"'all' extras. Install it with: pip install {_PYPI_NAMES.get(package, package)}"
        ) from None
