"""The 22 joints that SMPL, SMPL-H, SMPL-X and the open body share.

At rest a body stands in a T-pose in its own frame: +x is its left, +y up and +z forward.
"""

import numpy as np

_TREE = (
    ("pelvis", -1),
    ("left_hip", 0),
    ("right_hip", 0),
    ("spine1", 0),
    ("left_knee", 1),
    ("right_knee", 2),
    ("spine2", 3),
    ("left_ankle", 4),
    ("right_ankle", 5),
    ("spine3", 6),
    ("left_foot", 7),
    ("right_foot", 8),
    ("neck", 9),
    ("left_collar", 9),
    ("right_collar", 9),
    ("head", 12),
    ("left_shoulder", 13),
    ("right_shoulder", 14),
    ("left_elbow", 16),
    ("right_elbow", 17),
    ("left_wrist", 18),
    ("right_wrist", 19),
)
JOINT_NAMES = tuple(name for name, _ in _TREE)
PARENTS = tuple(parent for _, parent in _TREE)
JOINT = {name: index for index, name in enumerate(JOINT_NAMES)}
NUM_JOINTS = len(_TREE)
SIDES = ("left", "right")

LEG_JOINTS = np.array([[JOINT[f"{side}_{j}"] for j in ("hip", "knee", "ankle")] for side in SIDES])
# Per side, the ankle and the base of the toes, which SMPL calls the foot.
FOOT_JOINTS = np.array([[JOINT[f"{side}_ankle"], JOINT[f"{side}_foot"]] for side in SIDES])

# Stands a body up in the Z-up world, facing −y.
Y_UP_TO_Z_UP = np.array([[1.0, 0.0, 0.0], [0.0, 0.0, -1.0], [0.0, 1.0, 0.0]])

# Arrays hold a gender as its index here.
GENDERS = ("female", "neutral", "male")
