"""A strip of stick figures: one row per clip, one column per moment, all to one scale."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from motion_jax.body.joints import JOINT, JOINT_NAMES
from motion_jax.body.layer import BodyModel
from motion_jax.body.motion import Motion
from motion_jax.files.atomic import atomic_file
from motion_jax.formats.body_skeleton import to_animation
from motion_jax.geometry.rotations import about_z

_OVERSAMPLING = 2  # Pillow draws without antialiasing.
_SCALE = 120 * _OVERSAMPLING  # pixels per metre
_CELL_WIDTH, _MARGIN = 1.35, 0.25  # m
_COLOURS = {"left": "#d9662b", "right": "#2f77b5", "centre": "#3a3a3a", "floor": "#e4e1da"}


def write_strip(
    motions: Mapping[str, Motion], model: BodyModel, path: str | Path, columns: int = 10
) -> None:
    """Writes a PNG with a row for each titled motion. The left limbs are orange.

    The view is level, so a foot above or below the floor shows as such.
    """
    first = next(iter(motions.values()))
    times = np.linspace(0, (len(first) - 1) / first.fps, min(columns, len(first)))
    rows = [_draw_row(title, motion, model, times) for title, motion in motions.items()]
    sheet = Image.fromarray(np.concatenate([np.asarray(row) for row in rows]))
    with atomic_file(Path(path)) as draft:
        sheet.reduce(_OVERSAMPLING).save(draft, format="PNG")


def _draw_row(title: str, motion: Motion, model: BodyModel, times: np.ndarray) -> Image.Image:
    frames = np.minimum(np.round(times * motion.fps).astype(int), len(motion) - 1)
    figures = [to_animation(motion[frame : frame + 1], model) for frame in frames]
    # Back from the skeleton's Y-up centimetres, then turned to show the first pose at an angle.
    points = np.concatenate([figure.positions for figure in figures])[..., [2, 0, 1]] / 100
    across = points[0, JOINT["left_hip"]] - points[0, JOINT["right_hip"]]
    points = points @ about_z(np.radians(50) - np.arctan2(across[1], across[0])).T
    points[..., 0] += _CELL_WIDTH * (np.arange(len(times))[:, None] + 0.5) - points[:, :1, 0]

    floor = np.clip(points[..., 2].max(), 1.9, 6) + 1.5 * _MARGIN
    width = _CELL_WIDTH * max(len(times), 3)
    image = Image.new("RGB", (int(width * _SCALE), int((floor + _MARGIN) * _SCALE)), "white")
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(0.12 * _SCALE)
    draw.rectangle((0, floor * _SCALE, *image.size), fill=_COLOURS["floor"])
    draw.text((0.08 * _SCALE, 0.06 * _SCALE), title, _COLOURS["centre"], font)
    for time, figure in zip(times, points, strict=True):
        pixels = _SCALE * np.stack([figure[:, 0], floor - figure[:, 2]], -1)
        _draw_figure(draw, pixels, figure[:, 1], figures[0].skeleton.parents)
        below = (pixels[0, 0], image.height - 0.03 * _SCALE)
        draw.text(below, f"{time:.1f} s", "#77736b", font, anchor="md")
    return image


def _draw_figure(
    draw: ImageDraw.ImageDraw, pixels: np.ndarray, depth: np.ndarray, parents: tuple[int, ...]
) -> None:
    for node in sorted(range(1, len(parents)), key=lambda node: -depth[node]):
        parent = parents[node]
        side = JOINT_NAMES[node if node < len(JOINT_NAMES) else parent].split("_")[0]
        colour = _COLOURS.get(side, _COLOURS["centre"])
        ends = pixels[[parent, node]]
        if parent == JOINT["head"]:
            radius = 0.085 * _SCALE
            draw.ellipse([*(ends.mean(0) - radius), *(ends.mean(0) + radius)], fill=colour)
            continue
        radius = 0.016 * _SCALE
        draw.line(ends.ravel().tolist(), colour, width=round(2 * radius))
        draw.ellipse([*(ends[1] - radius), *(ends[1] + radius)], fill=colour)
