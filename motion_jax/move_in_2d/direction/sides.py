"""The side that a prompt names, and whether a sample took it.

The denoiser often does the right action on the wrong side, and then its mirror image is right.
"""

import re

import numpy as np

from motion_jax.body.joints import JOINT, SIDES
from motion_jax.geometry.arrays import length, unit

_SIDE = re.compile(r"(?i)\b(left|right)(?=\b|ward)")
_LIMB = re.compile(r"(?i)\b(left|right)[ -](?:(foot|leg|knee)|hand|arm|fist)(?:ed)?\b(?! side)")
_BEARS = re.compile(r"(?i)\bon (?:\w+ )?(?:left|right)\b")  # One stands on the foot that is down.


def named_side(text: str) -> str | None:
    """If it names just one."""
    found = _SIDE.findall(text)
    return found[0].lower() if len(found) == 1 and not _BEARS.search(text) else None


def named_limb(text: str) -> str | None:
    """ "leg" or "arm", if that is what the side belongs to."""
    found = named_side(text) and _LIMB.search(text)
    return ("leg" if found[2] else "arm") if found else None


def takes_other_side(text: str, joints: np.ndarray) -> bool:
    """Of `joints` (T, 22, 3). A limb counts by how far it goes, and else the body by how it turns
    and steps."""
    if not (side := named_side(text)):
        return False

    def pair(name: str) -> np.ndarray:
        return joints[:, [JOINT[f"{one}_{name}"] for one in SIDES]]

    if limb := named_limb(text):
        reach = pair("ankle")[..., 2] if limb == "leg" else length(pair("wrist") - pair("hip"))
        lead = reach[:, 0].max() - reach[:, 1].max()
    else:
        leftward = unit(-np.diff(pair("hip")[..., :2], axis=1)[:, 0])
        angles = np.unwrap(np.arctan2(leftward[:, 1], leftward[:, 0]))
        lead = angles[-1] - angles[0] + (np.diff(joints[:, 0, :2], axis=0) * leftward[1:]).sum()
    return bool(lead > 0) != (side == "left")
