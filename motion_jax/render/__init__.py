"""Pictures of motion."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "strip": ["write_strip"],
    },
)
