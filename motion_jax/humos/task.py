"""HUMOS as a task for the training loop."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, get_args

import numpy as np
import optax
from jax.tree_util import Partial

from motion_jax.assets import SAMPLE_CLIP
from motion_jax.body.layer import BodyModel
from motion_jax.body.loading import check_same_body, describe, load_body
from motion_jax.data import store
from motion_jax.data.store import Example
from motion_jax.files.errors import InputError
from motion_jax.formats.clips import read_motion
from motion_jax.geometry.arrays import Array
from motion_jax.humos import clips, features
from motion_jax.humos.batches import Windows
from motion_jax.humos.loss import Objective, autoencoder_loss, canonical_clips, cycle_loss
from motion_jax.humos.model import Humos
from motion_jax.physics.balance import ZmpVariant
from motion_jax.physics.mass import cut_into_parts
from motion_jax.training.task import Stage, Task, Variables

SAMPLE = "sample"  # As `data`, the bundled take, with its last fifth for validation.
_STATISTICS_WINDOWS = 1024


def make_task(config: Mapping[str, Any]) -> Task:
    """`config` has the keys of configs/humos.py."""
    _check(config)
    body = load_body(config["body"], features.NUM_BETAS)
    train_clips, val_clips, fingerprint = _read_data(config["data"], body)
    targets = body.genders if config["targets"] == "random" else ()
    train, val = (Windows(split, config["frames"], targets) for split in (train_clips, val_clips))
    network = Humos(**config["network"])
    objective = Objective(body, cut_into_parts(body), config["loss"], network, config["zmp"])

    @functools.cache
    def statistics() -> features.Statistics:
        return _statistics(train, body)

    def init(key: Array) -> Variables:
        motion, identity = np.zeros((1, features.MOTION_SIZE)), np.zeros(features.IDENTITY_SIZE)
        variables = network.init(key, motion, identity, identity, np.ones(1, bool))
        return {"params": variables["params"], "statistics": statistics()}

    stage = functools.partial(
        Stage,
        batch=functools.partial(train.training_batch, config["batch_size"], config["seed"]),
        validation=functools.partial(val.each_once, config["batch_size"]),
    )
    first = config["autoencoder_fraction"]
    return Task(
        init=init,
        optimizer=optax.adamw(config["learning_rate"], weight_decay=config["weight_decay"]),
        stages=[
            stage("autoencoder", first, Partial(autoencoder_loss, objective)),
            stage("cycle", 1 - first, Partial(cycle_loss, objective)),
        ],
        provenance={"dataset": fingerprint, "body": describe(body)},
    )


def _check(config: Mapping[str, Any]) -> None:
    network = Humos(**config["network"])
    sizes = (network.latent - network.identity, network.identity, network.layers, network.hidden)
    rules = {
        "frames must be at least 3": config["frames"] >= 3,
        "autoencoder_fraction must be from 0 to 1": 0 <= config["autoencoder_fraction"] <= 1,
        "targets must be 'batch' or 'random'": config["targets"] in ("batch", "random"),
        "zmp must be 'correct' or 'authors'": config["zmp"] in get_args(ZmpVariant),
        "learning_rate, weight_decay and the loss weights must not be negative": (
            min(config["learning_rate"], config["weight_decay"], *config["loss"].values()) >= 0
        ),
        "network.dropout must be from 0 to under 1": 0 <= network.dropout < 1,
        "network sizes must be positive, with latent above identity": min(sizes) > 0,
        "network.heads must divide network.latent and network.identity": (
            network.heads > 0
            and not (network.latent % network.heads or network.identity % network.heads)
        ),
    }
    for rule, holds in rules.items():
        if not holds:
            raise InputError(f"In the config, {rule}.")


def _read_data(data: str, body: BodyModel) -> tuple[Sequence[Example], Sequence[Example], str]:
    if not data:
        raise InputError(
            "The config has no data. Pass --config.data=DIR, from `motion-jax prepare`."
        )
    if data == SAMPLE:
        motion = clips.at_model_rate(read_motion(SAMPLE_CLIP, body))
        sides = [clips.to_example(motion, body, SAMPLE, SAMPLE, flip) for flip in (False, True)]
        cut = 4 * len(motion) // 5
        train = [clips.cut(side, 0, cut) for side in sides]
        return train, [clips.cut(sides[0], cut, len(motion))], SAMPLE
    dataset = store.open_dataset(data, clips.KIND)
    check_same_body(body, dataset.manifest["body"], f"The dataset {data}")
    train, val = dataset.read("train"), dataset.read("val")
    for gender in {clip["gender"] for clip in train + val}:
        body.slot(gender)
    return train, val, dataset.manifest["fingerprint"]


def _statistics(windows: Windows, body: BodyModel) -> features.Statistics:
    """From a fixed sample of the training windows, so that start-up does not grow with the data."""
    frames, betas = [], []
    for batch in windows.each_once(64, at_most=_STATISTICS_WINDOWS):
        frames.append(features.to_features(*canonical_clips(body, batch))[batch["valid"]])
        betas += [batch["betas"], batch["target_betas"]]
    return features.measure_statistics(np.concatenate(frames), np.concatenate(betas))
