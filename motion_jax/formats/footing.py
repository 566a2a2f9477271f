"""Where soles and floor are. A skeleton shows neither, so they are judged from how it stands."""

import dataclasses

import numpy as np

from motion_jax.body.joints import FOOT_JOINTS, SIDES
from motion_jax.body.layer import ShapedBody
from motion_jax.formats.binding import Binding
from motion_jax.formats.rest_pose import standing_frames
from motion_jax.formats.staging import leg_length
from motion_jax.formats.survey import Survey
from motion_jax.geometry.rotations import rotate

# A sole is (side, point, 3): heel, ball and tip in the T-pose, each from the joint that carries it.
HEEL, BALL, TIP = range(3)
_CARRIERS = FOOT_JOINTS[:, [0, 1, 1]]

# In leg lengths:
_USUAL_ANKLE = 0.085  # the ankle above the sole
_THICKEST_SOLE = 0.07  # under the foot's lowest node
_OTHER_FLOOR = 0.2  # A take that stands nearer than this to zero is only badly calibrated.


@dataclasses.dataclass(frozen=True, eq=False)
class Footing:
    sole: np.ndarray  # (2, 3, 3), in the metres of the binding
    floor: float  # along the up axis, in the units of the file


def sole_points(sole: np.ndarray, turns: np.ndarray, joints: np.ndarray) -> np.ndarray:
    """(T, 2, 3, 3): the sole in the world, for `turns` (T, 22, 3, 3) and `joints` (T, 22, 3)."""
    return joints[:, _CARRIERS] + rotate(turns[:, _CARRIERS], sole)


def body_sole(body: ShapedBody) -> np.ndarray:
    """(2, 3, 3). Heel and toes are round, so they bear weight some way in from their ends."""
    sole = np.zeros((2, 3, 3))
    for side, (ankle, toe) in enumerate(FOOT_JOINTS):
        skin = np.vstack(
            [body.vertices[np.isin(body.weights.argmax(0), [ankle, toe])], body.joints[toe]]
        )
        sole[side, :, 1] = skin[:, 1].min() - body.joints[_CARRIERS[side], 1]
        sole[side, HEEL, 2] = 0.5 * (skin[:, 2].min() - body.joints[ankle, 2])
        sole[side, TIP, 2] = 0.8 * (skin[:, 2].max() - body.joints[toe, 2])
    return sole


def standing_level(survey: Survey, is_pose: bool) -> float | None:
    """The height of a standing ankle, in the file's units. None for a take that never stands."""
    take, matches = survey.take, survey.matches
    heights = take.positions[:, [matches[f"{side}_ankle"] for side in SIDES]] @ survey.up
    if is_pose:
        return float(heights.min())
    stands = np.stack([standing_frames(take, matches, side, survey.up) for side in SIDES], -1)
    levels = [np.median(h[s]) for h, s in zip(heights.T, stands.T, strict=True) if s.any()]
    return float(min(levels)) if levels else None


def find_footing(binding: Binding, body: ShapedBody, level: float | None, is_pose: bool) -> Footing:
    """The sole and floor of a skeleton whose ankles stand at `level`, in the file's units.

    The floor is at zero, unless a take stands well away from it. A mere pose does not count,
    since many are saved with the hips at the origin.
    """
    leg = leg_length(binding.points, binding.matches)
    ankles = [binding.matches[f"{side}_ankle"] for side in SIDES]
    feet = [binding.points[binding.skeleton.lineage[:, a]] - binding.points[a] for a in ankles]
    depth = -np.mean([foot[:, 1].min() for foot in feet])
    height, floor = max(depth, _USUAL_ANKLE * leg), 0.0
    if level is not None:
        seen = level / binding.scale
        if depth - 0.02 * leg < seen < max(depth + _THICKEST_SOLE * leg, height):
            height = max(seen, depth)
        elif not is_pose and abs(seen - height) > _OTHER_FLOOR * leg:
            floor = level - height * binding.scale

    sole = body_sole(body)
    for side, (name, foot) in enumerate(zip(SIDES, feet, strict=True)):
        ankle, toe = FOOT_JOINTS[side]
        front = foot[foot[:, 2].argmax()]
        if f"{name}_foot" in binding.matches:
            ball = binding.points[binding.matches[f"{name}_foot"]] - binding.points[ankles[side]]
            if front[2] - ball[2] > 0.01 * leg:
                sole[side, TIP] = front - ball
            sole[side, :, 1] = -height - np.array([0, ball[1], ball[1]])
        else:  # The foot is one piece, which hangs from the ankle.
            sole[side, BALL:] += body.joints[toe] - body.joints[ankle]
            if front[2] > 0.05 * leg:
                sole[side, BALL:] = front
            sole[side, :, 1] = -height
    return Footing(sole, floor)
