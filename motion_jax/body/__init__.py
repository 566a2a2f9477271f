"""The differentiable SMPL body, its files, and clips on it."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "joints": ["GENDERS", "JOINT_NAMES", "PARENTS"],
        "layer": [
            "BodyModel",
            "ShapedBody",
            "local_poses",
            "pose_joints",
            "pose_vertices",
            "rest_joints",
            "shape_body",
            "world_rotations",
        ],
        "size": ["betas_for", "height_and_mass"],
    },
)
