"""Prompts that are in no training caption, and what the joints must then do.

The judges read only the joints (T, 22, 3) at 20 fps, and share no code with the product's own
notion of a posture.
"""

import numpy as np

from motion_jax.body.joints import JOINT

SIDES = {"left": 1, "right": -1}
WORDINGS = {
    "val": {
        "hand": ["he gives a wave with his SIDE hand", "a child signals hello using the SIDE arm"],
        "foot": ["she gives the ball a kick with her SIDE foot", "kicking with the SIDE leg"],
        "turn": ["he is walking and turns off to the SIDE", "a jogger takes the SIDE bend"],
        "sidestep": ["she takes a few side steps to her SIDE", "he shifts sideways, going SIDE"],
        "sit": ["he drops onto a chair", "a tired woman sits down on the steps"],
        "rise": ["she gets out of her chair", "he stands back up", "he gets himself off the floor"],
        "jump": ["a kid jumps in the air", "she does a standing jump", "he leaps upward"],
        "walk": ["a woman is out walking", "he walks on a bit"],
        "run": ["a kid runs off", "she is jogging along"],
        "wave": ["he waves at us", "she gives a wave"],
        "lie": ["he lies down flat"],
    },
    "test": {
        "hand": [
            "a tourist waves to a friend with her SIDE hand",
            "his SIDE arm goes up in a wave",
        ],
        "foot": ["a player strikes the ball with his SIDE foot", "she kicks out with her SIDE leg"],
        "turn": ["a shopper walks on and bears SIDE", "the runner makes a turn to her SIDE"],
        "turn, later": [
            "a hiker follows the path as it bends SIDE",
            "the postman rounds the corner on his SIDE",
            "she runs and banks SIDE",
            "a commuter walks ahead and takes the first SIDE",
        ],
        "sidestep": ["he edges sideways to his SIDE", "a goalkeeper sidesteps to the SIDE"],
        "sit": [
            "grandmother sits down in her armchair",
            "a visitor takes his seat",
            "please sit down",
        ],
        "rise": [
            "a student rises from her chair",
            "he gets up again",
            "she gets up from the carpet",
        ],
        "jump": [
            "the child jumps as high as she can",
            "a dancer leaps into the air",
            "he hops ahead",
        ],
        "jump, later": [
            *("a boy jumps off the ground", "the athlete does a broad jump", "she hops up once"),
            *("he leaps over a crack", "a gymnast jumps straight upward", "he bounds upward"),
            *(
                "somebody jumps with delight",
                "a volleyball player jumps",
                "jump as far as possible",
            ),
            *("she springs into the air", "the girl makes a little hop", "he launches himself up"),
        ],
        "walk": ["a student walks along", "she takes a short walk"],
        "run": ["a boy runs across", "he breaks away running"],
        "wave": ["a neighbour waves hello", "she waves to the camera"],
        "lie": ["she lies down on the rug"],
    },
}
PAIRS = [
    *[("walk", second) for second in ("sit", "jump", "wave", "run", "lie")],
    *[("rise", "walk"), ("sit", "rise"), ("wave", "walk"), ("run", "jump"), ("jump", "sit")],
]


def _of(joints, name):
    return joints[:, JOINT[name]]


def _leftward(joints):
    across = (_of(joints, "left_hip") - _of(joints, "right_hip"))[:, :2]
    return across / np.linalg.norm(across, axis=1, keepdims=True)


def _lead(joints, part, least):
    left, right = (_of(joints, f"{side}_{part}")[:, 2].max() for side in SIDES)
    return np.sign(left - right) * (max(left, right) > least) * (abs(left - right) > 0.1)


def _turn(joints):
    angles = np.unwrap(np.arctan2(*_leftward(joints).T[::-1]))
    turn = np.degrees(angles[-10:].mean() - angles[:10].mean())
    return np.sign(turn) * (abs(turn) > 20)


def _sidestep(joints):
    moves = np.diff(joints[:, 0, :2], axis=0)
    sideways = (moves * _leftward(joints)[1:]).sum()
    return np.sign(sideways) * (abs(sideways) > max(0.4, 0.7 * np.linalg.norm(moves.sum(0))))


SIDE_OF = {
    "hand": lambda joints: _lead(joints, "wrist", 1.3),
    "foot": lambda joints: _lead(joints, "ankle", 0.4),
    "turn": _turn,
    "turn, later": _turn,  # These were written after the others had been scored.
    "sidestep": _sidestep,
}


def _stands(joints):
    return (joints[:, 0, 2] > 0.75) & (_of(joints, "head")[:, 2] > 1.25)


def _sits(joints):
    thighs = [_of(joints, f"{side}_knee") - _of(joints, f"{side}_hip") for side in SIDES]
    is_level = np.all([abs(thigh[:, 2]) < 0.2 for thigh in thighs], 0)
    return is_level & (abs(joints[:, 0, 2] - 0.52) < 0.13) & (_of(joints, "head")[:, 2] > 0.9)


def _lies(joints):
    return (joints[:, 0, 2] < 0.3) & (_of(joints, "head")[:, 2] < 0.45)


def _speed(joints):
    """Over the second around each frame."""
    frames = np.arange(len(joints))
    ahead, behind = (joints[(frames + n).clip(0, len(joints) - 1), 0, :2] for n in (10, -10))
    return np.linalg.norm(ahead - behind, axis=1)


def _lasting(is_so, frames):
    return np.convolve(is_so, np.ones(frames), "same") >= frames


def _after(first, second):
    return second & (first.cumsum() > 0)


def _waves(joints):
    wrists = np.maximum(*(_of(joints, f"{side}_wrist")[:, 2] for side in SIDES))
    return _lasting(_stands(joints) & (wrists > 1.4), 10)


# The frames in which each action is being done, or has just been.
DOES = {
    "sit": lambda j: _after(_stands(j), _lasting(_sits(j), 10)),
    "lie": lambda j: _after(_stands(j), _lasting(_lies(j), 5)),
    "rise": lambda j: _after(_lasting(_sits(j) | _lies(j), 5), _lasting(_stands(j), 5)),
    "jump": lambda j: (j[..., 2].min(1) > 0.08) & (j[:, 0, 2] > 1.02) & (_speed(j) < 1.8),
    "walk": lambda j: _lasting(_stands(j) & (abs(_speed(j) - 1.1) < 0.7), 30),
    "run": lambda j: _lasting(_speed(j) > 1.8, 20),
    "wave": _waves,
}


def does_alone(action, joints):
    """Sitting down and getting up must also last to the end."""
    ends = {"sit": _sits, "rise": _stands, "lie": _lies}.get(action)
    return DOES[action](joints).any() and (not ends or ends(joints)[-1])


def does_in_turn(first, second, joints):
    return _after(DOES[first](joints), DOES[second](joints))[len(joints) // 2 :].any()


def leaves_the_ground(joints):
    return joints[..., 2].min(1).max() > 0.08
