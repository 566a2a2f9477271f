"""Motion files, and fitting a foreign skeleton to the body."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "bvh": ["read_bvh", "write_bvh"],
        "clips": ["read_motion"],
        "fitting": ["FitOptions", "fit_animation", "refit"],
        "rig": ["read_rig"],
    },
)
