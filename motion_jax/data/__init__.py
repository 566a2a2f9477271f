"""TFDS datasets without TensorFlow, and batches that depend on seed and step alone."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "order": ["batch_indices"],
    },
)
