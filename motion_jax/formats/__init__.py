"""Motion files, and fitting a foreign skeleton to the body."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "bvh": ["read_bvh"],
        "bvh_writer": ["write_bvh"],
        "fitting": ["FitOptions", "fit_animation", "refit"],
        "rig": ["read_rig"],
    },
)
