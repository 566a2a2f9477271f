import dataclasses

import numpy as np
import pytest

from motion_jax import score
from motion_jax.physics.support import signed_distance
from motion_jax.physics.trace import trace


def test_the_trace_shows_the_frames_that_the_score_counts(sample, body):
    moments = trace(sample[:220], body)
    stable = [m.base is not None and signed_distance(m.zmp, m.base) < 0 for m in moments]
    assert 0 < np.mean(stable) < 1
    assert 100 * np.mean(stable) == pytest.approx(score(sample[:220], body)["paper_stable_pct"])


def test_a_pushed_body_has_its_zmp_behind_it_on_every_frame(sample, body):
    still = sample[:1].resampled(20, 66)
    travel = 0.05 * (np.arange(66)[:, None] / 20) ** 2 * [1, 0, 0]
    pushed = dataclasses.replace(still, translation=still.translation + travel)
    for moment in trace(pushed, body)[1:-1]:  # The ends copy their neighbours.
        lean = [-0.1 * moment.centre[2] / 9.8, 0]
        np.testing.assert_allclose(moment.zmp - moment.centre[:2], lean, atol=3e-4)


def test_a_body_in_the_air_touches_nothing(sample, body):
    (standing,), (flying,) = (trace(sample[:1].raised(lift), body) for lift in (0, 0.2))
    assert len(standing.contacts) and standing.base is not None
    assert not len(flying.contacts) and flying.base is None
