"""Teaches a trained model one more style, by fine-tuning its generator with all else frozen."""

import dataclasses
import functools
import re
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from motion_jax.bundles import bundle as bundles
from motion_jax.data.store import Example
from motion_jax.data.takes import Sources, Take, found_takes
from motion_jax.files.arguments import as_whole
from motion_jax.files.errors import InputError, warn
from motion_jax.files.locations import locate
from motion_jax.files.schema import as_plain
from motion_jax.files.text import folded
from motion_jax.lpn.character import Character
from motion_jax.lpn.codes import SHOWN_CLIPS, clip_codes, describe
from motion_jax.lpn.config import LpnConfig
from motion_jax.lpn.data import takes
from motion_jax.lpn.data.batches import Style, training_batch
from motion_jax.lpn.data.tables import Tables, find_tables, style_and_gait
from motion_jax.lpn.data.transfer import on_character
from motion_jax.lpn.features import PATH_SIZE, shifted
from motion_jax.lpn.inference import SHIPPED, TrainedLpn, as_trained, from_bundle
from motion_jax.lpn.loss import prediction_loss
from motion_jax.lpn.settling import gait_of, settled, without_velocities
from motion_jax.lpn.task import make_objective
from motion_jax.nn.variables import Variables
from motion_jax.skeletons.animation_files import ANIMATION_SUFFIXES, open_animation
from motion_jax.skeletons.fitting import FitOptions
from motion_jax.skeletons.joint_matching import with_roles
from motion_jax.training.loop import train_task
from motion_jax.training.options import Options
from motion_jax.training.runs.trained import read_record, read_trained
from motion_jax.training.task import Stage, Task

DEFAULT_STEPS = 1500
_LEAST_SPEED = 0.1  # m/s


def add_style(
    name: str,
    clips: Sources,
    out: str | Path,
    *,
    model: TrainedLpn | str | Path = SHIPPED,
    steps: int = DEFAULT_STEPS,
    symmetric: bool = False,
    fit: FitOptions | None = None,
    source_fps: float | None = None,
) -> TrainedLpn:
    """Writes the bundle `out`: `model`, and the style `name` of some BVH, glTF or FBX files.

    The new style's code and mean pose are kept, and not the tuned generator, which would have
    drifted on the old styles. `steps` is the length of that fine-tuning, and `symmetric` also
    learns from the takes' mirror images. Takes may have any skeleton. `fit` and `source_fps` are as
    in `read_motion`.
    """
    out = locate(out)
    base = as_trained(model)
    bundle, steps = base.bundle, as_whole(steps, "steps")
    _check_request(name, steps, base)
    _check_nothing_is_lost(out, [*base.styles, name])
    # The model's run may have had a parent, a pod and a profiler. This one has none of them.
    afresh = {
        "steps": steps,
        "checkpoint_every": steps,
        "init_from": "",
        "freeze": "",
        "reinit": "",
    }
    config = LpnConfig.of(bundle.config | as_plain(Options()) | afresh)
    with found_takes(clips, ANIMATION_SUFFIXES, fit=fit) as found:
        tables = find_tables(found)
        examples = [
            _read(
                take, tables, base.character, as_plain(config.contact), symmetric, fit, source_fps
            )
            for take in found
        ]

    described = describe(examples, without_pauses=True)
    if described["speeds"][1] < _LEAST_SPEED:
        warn("The takes stay in place, so the style cannot learn to walk. Give takes that travel.")
    usual = without_velocities(base.variables["statistics"]["input_mean"][PATH_SIZE:])
    shift = gait_of(base.character, examples).pose - usual
    tuned = _fine_tune(base, shifted(base.variables, shift), examples, config)
    codes = functools.partial(clip_codes, base.network, base.character, takes=examples)
    row = {"code": codes(tuned, count=config.code_clips).mean(0), **described}
    shown = {
        "before": codes(base.variables, count=SHOWN_CLIPS),
        "after": codes(tuned, count=SHOWN_CLIPS),
    }
    manifest = {key: value for key, value in bundle.manifest.items() if key != "stablehlo"}
    manifest["styles"] = [*base.styles, name]
    zeros = np.zeros((len(base.styles), len(shift)), np.float32)
    known = {"shift": zeros, "lift": zeros[:, 0]} | base.variables["styles"]

    def extended(shift: np.ndarray, lift: float) -> TrainedLpn:
        tables = {
            "styles": _appended(known, row | {"shift": shift, "lift": np.float32(lift)}),
            "added": _appended(base.variables.get("added", {}), shown),
        }
        return from_bundle(bundles.Bundle(manifest, base.variables | tables, str(out)))

    result = settled(extended, shift, gait_of(base.character, takes.forward(examples)))
    bundles.write_bundle(result.bundle, out)
    return result


def _check_request(name: str, steps: int, base: TrainedLpn) -> None:
    if base.network.styling != "film":
        raise InputError(f"A {base.network.styling} model has no generator. Give a FiLM model.")
    if not isinstance(name, str) or not re.fullmatch(r"\w(?:[\w .+-]{0,62}\w)?", name):
        raise InputError(f"{name!r} cannot name a style. Use up to 64 letters, digits and dashes.")
    if folded(name) in map(folded, base.styles):
        raise InputError(f"The model already has the style {name}. Give another name.")
    if not 1 <= steps < 2**31:
        raise InputError(f"--steps is {steps}. Give at least 1.")


def _check_nothing_is_lost(out: Path, styles: Sequence[str]) -> None:
    bundles.check_destination(out)
    if (out / bundles.MANIFEST).exists():
        read_trained(out, "best").check_model("lpn")
        for lost in sorted({*read_record(out).get("styles", ())} - {*styles}):
            raise InputError(f"{out} has the style {lost}. To keep it, add `--model {out}`.")


def _read(
    take: Take,
    tables: Tables,
    character: Character,
    contact: Mapping[str, Any],
    symmetric: bool,
    fit: FitOptions | None,
    fps: float | None,
) -> Example:
    """All of it trains, with no block held out."""
    fit, (style, gait) = take.fit(fit), style_and_gait(take)
    animation, roles = open_animation(take.path, fps, fit.animation)
    fit = dataclasses.replace(fit, mapping=with_roles(fit.mapping, roles))
    listed = tables.cut(style, gait, len(animation), take.name)
    moved = on_character(animation[slice(*listed or [None])], character, take.path, fit)
    cut = (0, len(moved)) if listed else takes.between_t_poses(moved, character, take.name)
    labels = {"name": take.name, "style": style, "gait": gait, "symmetric": symmetric}
    example = takes.to_take(moved, character, cut, labels, contact)
    return {**example, **dict.fromkeys(("val", "test"), np.zeros(2, np.int32))}


def _fine_tune(
    base: TrainedLpn, variables: Variables, examples: Sequence[Example], config: LpnConfig
) -> Variables:
    """With the model's own settings, on the shared loop."""
    shape = (config.batch_size, config.frames_per_clip)
    stage = Stage(
        "fine-tuning",
        1,
        functools.partial(
            prediction_loss, make_objective(config, base.character, len(base.styles))
        ),
        functools.partial(training_batch, [Style(examples, "train")], shape, 1, config.seed),
        trains=lambda path: path.startswith("generator/"),
    )
    start = {key: variables[key] for key in ("params", "statistics")}
    task = Task(lambda key: start, config.make_optimizer(), [stage])
    with tempfile.TemporaryDirectory() as workdir:
        return jax.device_get(train_task(task, as_plain(config), workdir))


def _appended(table: Variables, row: Variables) -> Variables:
    return {key: np.stack([*table.get(key, ()), value]) for key, value in row.items()}
