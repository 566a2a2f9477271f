"""What a bundle keeps of each style, so that it needs no dataset."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np

from motion_jax.bundles.bundle import Bundle
from motion_jax.data.store import SAMPLE, Example
from motion_jax.files.errors import InputError
from motion_jax.files.locations import locate
from motion_jax.geometry import rotations
from motion_jax.geometry.arrays import Array, full_precision, length
from motion_jax.lpn.character import Character
from motion_jax.lpn.config import LpnConfig
from motion_jax.lpn.data.batches import Style
from motion_jax.lpn.data.styles import StyleTakes, read_styles
from motion_jax.lpn.data.takes import forward, speeds_of
from motion_jax.lpn.loss import standard_clips
from motion_jax.lpn.model import Lpn
from motion_jax.nn.variables import Variables

SHOWN_CLIPS = 16  # of each style, in the map of codes
_PAUSED = 0.4  # of the top speed


def with_styles(bundle: Bundle) -> Bundle:
    """A run's checkpoint with its character and its styles, which are read from its dataset."""
    bundle.check_model("lpn")
    config = LpnConfig.of(bundle.config)
    if "styles" in bundle.variables:
        return bundle
    if config.data != SAMPLE and not locate(config.data).exists():
        raise InputError(
            f"A run makes its style codes from its dataset, and {config.data} is not here. "
            "Work from the folder where it was trained, or `export` it there."
        )
    data = read_styles(config, recorded_character(bundle.manifest, bundle.name))
    if data.fingerprint != bundle.manifest["training"]["dataset"]:
        raise InputError(f"{config.data} is no longer the dataset that the run was trained on.")
    return with_styles_of(bundle, data)


def recorded_character(record: Mapping[str, Any], owner: str) -> Character | None:
    """A bundle always has one. A run has one only if its takes were moved onto it."""
    return Character.from_json(record["character"], owner) if record.get("character") else None


def with_styles_of(bundle: Bundle, data: StyleTakes) -> Bundle:
    character, styles, config = data.character, data.styles, LpnConfig.of(bundle.config)
    network = config.make_network(len(character.nodes), len(styles))
    bundle.check_shapes(jax.eval_shape(network.initial_variables, jax.random.key(0)))

    rows = []
    for label, takes in enumerate(styles.values()):
        code = np.eye(len(styles), dtype=np.float32)[label]
        if network.styling == "film":
            code = clip_codes(network, character, bundle.variables, takes, config.code_clips).mean(
                0
            )
        rows.append({"code": code, **describe(takes)})
    table = {key: np.stack([row[key] for row in rows]) for key in rows[0]}
    manifest = bundle.manifest | {"character": character.to_json(), "styles": list(styles)}
    manifest["config"] = bundle.config | {"contact": data.contact}  # for labelling new styles
    return dataclasses.replace(
        bundle, manifest=manifest, variables=bundle.variables | {"styles": table}
    )


def clip_codes(
    network: Lpn, character: Character, variables: Variables, takes: Sequence[Example], count: int
) -> np.ndarray:
    """(count, C): the codes of training clips that are spread over the style's moving takes."""
    style = Style([take for take in takes if take["gait"] != "ID"] or takes, "train")
    batch = style.clip_arrays(np.arange(count) * style.clips.total // count)
    clips = standard_clips(character, batch, variables["statistics"])
    return np.asarray(_encode(network, variables["params"], clips))


@functools.partial(jax.jit, static_argnums=0)
def _encode(network: Lpn, params: Variables, clips: np.ndarray) -> Array:
    with full_precision():
        return network.apply({"params": params}, clips, method="encode")


def describe(takes: Sequence[Example], without_pauses: bool = False) -> dict[str, np.ndarray]:
    """Of the forward takes, the 10th and 90th percentile of speed, and each limb's median phase
    amplitude. Of all takes, the stillest pose, facing +Z."""
    phases = np.concatenate([take["phases"][slice(*take["cut"])] for take in forward(takes)])
    speeds = np.concatenate([speeds_of(take) for take in forward(takes)])
    if without_pauses:  # A take that is not cut to its gait begins and ends by standing.
        is_moving = speeds >= _PAUSED * np.quantile(speeds, 0.9)
        phases, speeds = phases[is_moving], speeds[is_moving]
    take = min(takes, key=lambda take: speeds_of(take).mean())
    frame = take["cut"][0] + np.argmin(speeds_of(take))
    local, yaw = take["local"][frame].copy(), np.arctan2(*take["root"][frame, 2:])
    turns = rotations.from_axis_angle(np.array([[0, -yaw, 0], local[0]]))
    local[0] = rotations.to_axis_angle(turns[0] @ turns[1])
    return {
        "speeds": np.quantile(speeds, [0.1, 0.9]).astype(np.float32),
        "amplitudes": np.median(length(phases.reshape(-1, 4, 2)), axis=0),
        "pose": local,
        "height": take["hips"][frame, 1],
    }
