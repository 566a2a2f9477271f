"""Watching a page. Each wait is for a condition, and only a hang times out."""

import io
import time

import numpy as np
from PIL import Image

PATIENCE = 240  # s


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return result


def look(tab):
    """The mean row of the blue body as a share of the height, and whether green support shows."""
    shot = tab.screenshot(style="* {visibility: hidden} canvas {visibility: visible}")
    red, green, blue = np.asarray(Image.open(io.BytesIO(shot)).convert("RGB"), int).T
    rows = np.nonzero((blue > red + 25) & (blue > green + 8))[1]
    row = rows.mean() / red.shape[1] if len(rows) > 100 else np.nan
    return row, bool(((green > red + 30) & (green > blue + 15)).any())
