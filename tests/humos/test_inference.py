import numpy as np
import pytest
from numpy.testing import assert_allclose

from motion_jax.humos import TrainedHumos, retarget
from motion_jax.physics.contact import lowest_heights


class Copier:
    """In place of a network, so that the right answer for everything around it is known."""

    def apply(self, variables, motion, source, target, valid):
        return motion


@pytest.mark.parametrize("frames", [1, 20, 33, 300])
def test_windows_return_to_their_places_without_seams(sample, body, frames):
    sizes = {"motion": 135, "identity": 11}
    statistics = {
        f"{k}_{s}": np.full(n, 0.5, np.float32) for k, n in sizes.items() for s in ("mean", "std")
    }
    model = TrainedHumos(Copier(), {"params": {}, "statistics": statistics}, 32, body)
    source = sample.resampled(20)[100 : 100 + frames]
    result = retarget(source, model, source.betas, source.gender)
    grounded = source.raised(-0.02 - lowest_heights(source, body).min())
    assert_allclose(result.joints(body), grounded.joints(body), atol=1e-4)
