"""Makes the takes of lying down and getting up that `move_in_2d:small` learned from.

    python -m benchmarks.joined_takes accad/ joined/

ACCAD's performer stops in a crouch on her way down and on her way up, so each is in two files.
"""

import argparse
import dataclasses
from pathlib import Path

import numpy as np

from motion_jax import load_body, read_motion, write_motion
from motion_jax.body.heading import heading
from motion_jax.body.motion import turned_at_origin
from motion_jax.geometry import rotations

FPS, FADE = 30, 12  # frames
# Each piece is a take, and the seconds from and to which it is played.
TAKES = {
    "StandToLie": [("A07_Crouch", 1.5, 3.2), ("A08_CrouchToLie", 1.4, 4.6)],
    "LieToStand": [("A10_LieToCrouch", 0.5, 3.4), ("A07_Crouch", 3.1, 1.2)],
    "CrouchToStand": [("A07_Crouch", 4.6, 0.0)],
}


def piece(folder, name, start, stop):
    take = read_motion(folder / "Female1" / f"Female1_{name}.bvh").resampled(FPS)
    return take[np.arange(round(start * FPS), round(stop * FPS), np.sign(stop - start), int)]


def faded(first, second, body):
    turn = heading(first.world_rotations()[-FADE, 0]) - heading(second.world_rotations()[0, 0])
    second = turned_at_origin(second, body, rotations.about_z(turn))
    path = second.translation + (first.translation[-FADE] - second.translation[0]) * [1, 1, 0]
    share = (1 - np.cos(np.linspace(0, np.pi, FADE)))[:, None] / 2
    ends = map(rotations.from_axis_angle, (first.poses[-FADE:], second.poses[:FADE]))
    poses = rotations.to_axis_angle(rotations.slerp(*ends, share))
    between = first.translation[-FADE:] * (1 - share) + path[:FADE] * share
    return dataclasses.replace(
        first,
        poses=np.vstack([first.poses[:-FADE], poses, second.poses[FADE:]]),
        translation=np.vstack([first.translation[:-FADE], between, path[FADE:]]),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("accad", type=Path)
    parser.add_argument("out", type=Path)
    arguments, body = parser.parse_args(), load_body()
    for name, pieces in TAKES.items():
        take, *rest = (piece(arguments.accad, *one) for one in pieces)
        for other in rest:
            take = faded(take, other, body)
        write_motion(take, arguments.out / "Female1" / f"Female1_{name}.npz", body)


if __name__ == "__main__":
    main()
