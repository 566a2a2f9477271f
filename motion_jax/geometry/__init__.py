"""Rotations, kinematic trees and animated skeletons."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "arrays": ["Mean"],
        "camera": ["Camera"],
        "rotations": [
            "angle_between",
            "from_6d",
            "from_axis_angle",
            "to_6d",
            "to_axis_angle",
        ],
        "skeleton": ["Animation", "Skeleton"],
    },
)
