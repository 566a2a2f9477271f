import numpy as np
import pytest
from PIL import Image

from motion_jax import write_motion


def test_a_figure_stands_on_the_floor_at_true_scale(sample, tmp_path):
    gaps = []
    for lift in (0, 0.5):
        write_motion(sample[:1].raised(lift), tmp_path / "a.png")
        pixels = np.asarray(Image.open(tmp_path / "a.png")).astype(int)
        floor = np.argmax(pixels[:, -1, 0] < 250)
        lowest_limb = np.flatnonzero((np.ptp(pixels, axis=-1) > 80).any(1))[-1]
        gaps.append((floor - lowest_limb) / 120)
    assert gaps == pytest.approx([0, 0.5], abs=0.03)
