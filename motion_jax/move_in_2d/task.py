"""Move-in-2D as a task for the training loop."""

import dataclasses
import functools
from typing import Any

import jax
import numpy as np
import optax
from jax.tree_util import Partial

from motion_jax.body.layer import BodyModel, shape_body
from motion_jax.body.loading import describe, load_body
from motion_jax.bundles.bundle import Bundle, new_manifest
from motion_jax.bundles.own_code import flatten
from motion_jax.files.errors import warn
from motion_jax.files.schema import as_plain
from motion_jax.move_in_2d import diffusion
from motion_jax.move_in_2d.conditions import measure_extras
from motion_jax.move_in_2d.config import MoveIn2dConfig
from motion_jax.move_in_2d.data.batches import Shots, floor_map
from motion_jax.move_in_2d.data.dataset import Contents, has_scenes, shots_in, stored_picture
from motion_jax.move_in_2d.data.splits import read_splits
from motion_jax.move_in_2d.data.statistics import statistics_of
from motion_jax.move_in_2d.inference import from_bundle, initial_parameters
from motion_jax.move_in_2d.loss import Objective, denoising_loss
from motion_jax.nn.variables import Variables
from motion_jax.training.task import ByRow, Stage, Task

_SAMPLES = 2


def make_task(config: Any) -> Task:
    config = MoveIn2dConfig.of(config)
    body = load_body(config.body)
    clips, scenes, notes, dataset = data = read_splits(config.data, config, body, ("train", "val"))
    train, val = (Shots(clips[split], scenes, body, config) for split in ("train", "val"))
    objective = Objective(
        shape_body(body, np.zeros(1, np.float32), "neutral"),
        diffusion.alphas_cumprod(**as_plain(config.diffusion)).astype(np.float32),
        config.for_training(config.make_network()),
        config.features.posed,
        config.fps,
        config.shown,
        tuple(config.loss.items()),
        tuple(config.terms.items()),
        config.full_precision,
    )
    loss, last = Partial(denoising_loss, objective), config.large_motion_fraction
    pooled = functools.partial(train.pooled_batch, train.pools(has_scenes(notes)) if last else ())
    validation = ByRow(functools.partial(val.held_out, config.batch_size))
    lacks = {"has_floors": False} if config.shown.floor and not notes.get("has_floors") else {}
    most = config.clip_gradient
    clipping = optax.clip_by_global_norm(most) if most else optax.identity()

    @functools.cache
    def of_data() -> Variables:
        with jax.ensure_compile_time_eval():  # A user's condition may use jax.numpy.
            return statistics_of(train, clips["train"]).of(dataset)

    def init(key: jax.Array) -> Variables:
        return (
            initial_parameters(config, notes["encoders"], of_data()["statistics"], key) | of_data()
        )

    return Task(
        init=init,
        optimizer=optax.chain(clipping, config.make_optimizer()),
        stages=[
            Stage(name, fraction, loss, batch, validation, has_independent_rows=True)
            for name, fraction, batch in (
                ("all", 1 - last, train.training_batch),
                ("large_motion", last, pooled),
            )
        ],
        provenance={"dataset": notes["fingerprint"], "body": describe(body)}
        | {"subjects": notes["subjects"], "encoders": notes["encoders"] | lacks},
        ema_decay=config.ema_decay,
        schedule=config.make_schedule(),
        sample=functools.partial(_sample, config, data, body),
        inherit=lambda parent: _inherited(parent, config, of_data()["captions"]["text"]),
        tables=("captions",),
    )


def _inherited(parent: Bundle, config: MoveIn2dConfig, captions: np.ndarray) -> Variables:
    """The parent's captions stay familiar, beside the new dataset's."""
    before, now = flatten(parent.config), flatten(as_plain(config))
    for key in ("representation", "encoders.text", "encoders.scene"):
        if before.get(key) != now[key] and "statistics" not in config.reinit:
            warn(
                f"{parent.name} has another {key}, so its normalisation does not suit this run. "
                "To measure that anew, add --config.reinit=statistics."
            )
    theirs = parent.variables.get("captions", {}).get("text", captions)
    if theirs.shape[1:] == captions.shape[1:]:
        captions = np.unique(np.vstack([theirs, captions]), axis=0)
    # The shipped model takes directions, and a network that does not may still start from it.
    unused = ("floor", "floor_out") * (not config.shown.floor)
    unused += ("known",) * (not config.shown.known_share)
    params = dict(parent.variables["params"])
    for name in unused if not parent.config.get("network_class") else ():
        params.pop(name, None)
    return parent.variables | {"params": params, "captions": {"text": captions}}


def _sample(
    config: MoveIn2dConfig, data: Contents, body: BodyModel, variables: Variables
) -> dict[str, Any]:
    """The captions of a few held-out clips, acted out: in the scene, and under the real clip."""
    from motion_jax.render.figure import draw_figure
    from motion_jax.render.overlay import draw_trail
    from motion_jax.render.staging import cast

    model = from_bundle(
        Bundle(new_manifest(as_plain(config), data.notes, None), variables, "The run")
    )
    clips, pictures = data.clips["val"] or data.clips["train"], {}
    for number, clip in enumerate(clips[:: max(len(clips) // _SAMPLES, 1)][:_SAMPLES]):
        real, camera, scene = next(shots_in(clip, data, body))
        real = real[: config.frames]
        extras = {
            k: v[None] for k, v in measure_extras(config.extra_conditions, real, clip).items()
        }
        extras["floor"] = floor_map(scene, camera.rotation, camera.position)[None]
        inputs = clip["text"][:1], scene["features"][None], np.array([len(real)]), extras
        motion, rotation, position = model.decode(model.sample(jax.random.key(0), *inputs)[0], body)
        camera = dataclasses.replace(camera, rotation=rotation, position=position)
        picture = draw_trail(motion, body, camera, stored_picture(scene))
        titled = {"real": real, clip["captions"].split("\n")[0]: motion}
        pictures[f"scene_{number}"] = picture
        pictures[f"poses_{number}"] = draw_figure(cast(titled, body), body)
    return pictures
