"""Checks a config, which may come from a bundle, and builds its network."""

from collections.abc import Iterator, Mapping
from types import ModuleType
from typing import Any

import numpy as np

from motion_jax.files.limits import MAX_FPS, MIN_FPS
from motion_jax.geometry.arrays import Array
from motion_jax.move_in_2d import camera_space, grounded
from motion_jax.move_in_2d.model import Conditions, Denoiser
from motion_jax.training.settings import COMMON_KEYS, check_keys, check_rules, is_rate, is_size
from motion_jax.training.task import Variables

# Each has `prepare` for a clip, `encode` for a shot of it, and `decode`.
REPRESENTATIONS: dict[str, ModuleType] = {"camera": camera_space, "grounded": grounded}
CHANNELS = 147  # in both

_OWN_KEYS = {
    *("fps", "frames", "large_motion_fraction", "large_motion_share", "ema_decay"),
    *("export_float16", "representation", "clip_gradient"),
}
_SIZES = ("width", "layers", "heads", "hidden", "frames_per_token")
_DESIGNS = {
    "timestep": ("adaln", "in_context"),
    "text": ("in_context", "adaln", "none"),
    "scene": ("in_context", "cross_attention", "none"),
}
_DROPS = ("drop_both", "drop_text", "drop_scene")
_SECTIONS = {
    "encoders": ("text", "scene", "rows", "columns"),
    "network": (*_SIZES, *_DESIGNS, "mixes_neighbours"),
    "conditions": (*_DROPS, "standardise", "text_noise", "scene_noise"),
    "loss": ("mse", "placement", "position", "velocity", "foot"),
    "diffusion": ("steps", "snr_scale"),
    "sampling": ("steps", "eta", "guidance", "guides_scene", "smoothing"),
    "classifier": (
        *("widths", "epochs", "batch_size", "learning_rate", "schedule", "weight_decay"),
        *("posture_noise", "tempo_range"),
    ),
}


def checked(config: Any) -> dict[str, Any]:
    """A `ConfigDict` or a mapping with the keys of configs/move_in_2d.py, as a plain dict."""
    config = config.to_dict() if hasattr(config, "to_dict") else dict(config)
    check_rules([("model must be move_in_2d", config.get("model") == "move_in_2d")])
    check_keys(config, {*COMMON_KEYS, *_OWN_KEYS, *_SECTIONS})
    for section, keys in _SECTIONS.items():
        check_keys(config[section], keys, f"{section}.")
    check_rules(_rules(config))
    check_sampling(config["sampling"])
    return config


def _is_between(value: object, low: float, high: float) -> bool:
    return isinstance(value, int | float) and low <= value <= high


def _rules(config: Mapping[str, Any]) -> Iterator[tuple[str, bool]]:
    """Lazily, so that a rule may rely on those before it."""
    network, encoders, conditions = config["network"], config["encoders"], config["conditions"]
    yield (
        f"fps must be from {MIN_FPS:g} to {MAX_FPS:g}",
        _is_between(config["fps"], MIN_FPS, MAX_FPS),
    )
    yield "frames must be a size of at least 4", is_size(config["frames"], 4)
    yield "diffusion.steps must be a size", is_size(config["diffusion"]["steps"])
    scale = config["diffusion"]["snr_scale"]
    yield "diffusion.snr_scale must be from 0.0001 to 100", _is_between(scale, 1e-4, 100)
    for key in _SIZES:
        yield f"network.{key} must be a size", is_size(network[key])
    for key, choices in _DESIGNS.items():
        yield f"network.{key} must be {' or '.join(choices)}", network[key] in choices
    yield (
        "network.heads and 4 must divide the width",
        not (network["width"] % network["heads"] or network["width"] % 4),
    )
    yield (
        "network.frames_per_token must divide frames",
        not config["frames"] % network["frames_per_token"],
    )
    yield (
        "network.text can be adaln only with that timestep",
        network["text"] != "adaln" or network["timestep"] == "adaln",
    )
    for key, patches in (("rows", 12), ("columns", 20)):
        yield (
            f"encoders.{key} must divide {patches}",
            is_size(encoders[key]) and not patches % encoders[key],
        )
    for key in ("text", "scene"):
        yield (
            f"encoders.{key} must be a name or a folder",
            isinstance(encoders[key], str) and bool(encoders[key]),
        )
        yield (
            f"conditions.{key}_noise must be from 0 to 10",
            _is_between(conditions[f"{key}_noise"], 0, 10),
        )
    drops = [conditions[key] for key in _DROPS]
    yield (
        "the conditions' drops must add up to less than 1",
        all(map(is_rate, drops)) and sum(drops) < 1,
    )
    for key in ("large_motion_fraction", "large_motion_share"):
        yield f"{key} must be from 0 to 1", _is_between(config[key], 0, 1)
    yield "clip_gradient must not be negative", _is_between(config["clip_gradient"], 0, np.inf)
    yield "ema_decay must be at least 0 and below 1", is_rate(config["ema_decay"])
    yield (
        "representation must be camera or grounded",
        config["representation"] in ("camera", "grounded"),
    )
    for key, weight in config["loss"].items():
        yield f"loss.{key} must not be negative", _is_between(weight, 0, np.inf)
        is_possible = key == "mse" or not weight or config["representation"] == "grounded"
        yield f"loss.{key} needs the grounded representation", is_possible
    for key in ("learning_rate", "weight_decay", "posture_noise", "tempo_range"):
        yield f"classifier.{key} must be at least 0 and below 1", is_rate(config["classifier"][key])
    yield (
        "classifier.epochs must be from 0 to a million",
        _is_between(config["classifier"]["epochs"], 0, 1e6),
    )
    yield "classifier.batch_size must be a size", is_size(config["classifier"]["batch_size"])
    widths = str(config["classifier"]["widths"]).split(",")
    yield (
        "classifier.widths must be like 16,32",
        all(w.strip().isdecimal() and is_size(int(w)) for w in widths),
    )


def check_sampling(sampling: Mapping[str, Any]) -> None:
    rules = {
        "sampling.steps must be from 1 to 16,384": is_size(sampling["steps"]),
        "sampling.eta must be from 0 to 1": _is_between(sampling["eta"], 0, 1),
        "sampling.guidance must be from 0 to 20": _is_between(sampling["guidance"], 0, 20),
        "sampling.smoothing must be from 0 to 20": _is_between(sampling["smoothing"], 0, 20),
    }
    check_rules(rules.items())


def make_network(config: Mapping[str, Any]) -> Denoiser:
    return Denoiser(**config["network"])


def initial_variables(
    config: Mapping[str, Any], encoders: Mapping[str, Any], key: Array
) -> Variables:
    """`encoders` is that entry of a dataset's manifest."""
    grid = encoders["rows"], encoders["columns"], encoders["scene_width"]
    conditions = Conditions(np.zeros((1, encoders["text_width"])), np.zeros((1, *grid)))
    noisy, valid = np.zeros((1, config["frames"], CHANNELS)), np.ones((1, config["frames"]), bool)
    return dict(make_network(config).init(key, noisy, np.zeros(1), valid, conditions))
