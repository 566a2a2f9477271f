import dataclasses
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

from motion_jax import InputError, Motion
from motion_jax.body import JOINT_NAMES, betas_for


@pytest.mark.parametrize("fps", [59.9999885, 120.00004577, 250, 12])
def test_resampling_goes_by_time(fps):
    times = np.arange(round(fps) * 2 + 1) / fps
    poses = np.zeros((len(times), 22, 3))
    poses[:, 4, 0] = 1.2 * times
    motion = Motion(poses, times[:, None] * [3, 0, 0], fps, np.zeros(10), "male", "open")
    result = motion.resampled(20)
    assert len(result) == 41
    assert_allclose(result.translation[:, 0], 3 * np.arange(41) / 20, atol=1e-5)
    assert_allclose(result.poses[:, 4, 0], 1.2 * np.arange(41) / 20, atol=1e-5)


def test_resampling_takes_the_short_way_round():
    poses = np.zeros((2, 22, 3))
    poses[:, 0, 2] = 3, -3
    motion = Motion(poses, np.zeros((2, 3)), 10, np.zeros(10), "male", "open")
    assert abs(motion.resampled(20).poses[1, 0, 2]) == pytest.approx(np.pi)


def test_mirroring_reflects_the_joints_and_undoes_itself(sample, body):
    swapped = [
        JOINT_NAMES.index(
            name.replace("left", "_").replace("right", "left").replace("__", "right_")
        )
        for name in JOINT_NAMES
    ]
    reflected = sample.joints(body)[:, swapped] * [-1, 1, 1]
    assert_allclose(sample.mirrored().joints(body), reflected, atol=1e-4)
    fingers = np.random.default_rng(0).normal(size=(len(sample), 52, 3))
    assert_allclose(dataclasses.replace(sample, poses=fingers).mirrored().mirrored().poses, fingers)


def test_betas_never_drive_another_body(sample, smplh):
    with pytest.raises(InputError, match="for the open body, not the smplh"):
        sample.joints(smplh)


@pytest.mark.slow
def test_a_refusal_gives_a_range_that_can_be_reached_and_hardly_more(body):
    with pytest.raises(InputError) as refusal:
        betas_for(body, "male", 1.5, 120)
    shortest, tallest, _, lightest, heaviest = map(
        float, re.findall(r"\d[\d.]*\d", str(refusal.value).split("height can be")[1])
    )
    for size in [(shortest, None), (tallest, None), (1.5, lightest), (1.5, heaviest)]:
        assert 3.7 < np.linalg.norm(betas_for(body, "male", *size)) <= 4
