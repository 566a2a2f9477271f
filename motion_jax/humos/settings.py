"""Checks a HUMOS config, and builds the network that it describes."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, get_args

from motion_jax.files.errors import InputError
from motion_jax.humos.model import Humos
from motion_jax.humos.residual import ResidualHumos
from motion_jax.physics.balance import ZmpVariant

_NETWORKS = {"paper": Humos, "residual": ResidualHumos}
_KEYS = {
    *("model", "data", "body", "init_from", "seed", "steps", "batch_size", "log_every"),
    *("checkpoint_every", "architecture", "network", "frames", "targets", "learning_rate"),
    *("schedule", "weight_decay", "loss", "terms", "zmp"),
}
_COMMON_TERMS = {"cycle", "kl", "embedding", "penetrate", "float", "slide", "dynamics"}
_TERMS = {
    "paper": _COMMON_TERMS | {"reconstruction"},
    "residual": _COMMON_TERMS | {"turn", "shift", "turn_jitter", "shift_jitter", "joint_jitter"},
}
_MAX_SIZE = 16_384
_LOG_KEYS = {"step", "stage", "loss", "grad_norm", "param_norm", "examples_per_second"}


def make_network(config: Mapping[str, Any]) -> Humos | ResidualHumos:
    architecture, sizes = config.get("architecture"), config.get("network")
    if not isinstance(architecture, str) or architecture not in _NETWORKS:
        raise InputError(f"In the config, architecture must be one of: {', '.join(_NETWORKS)}.")
    fields = {field.name for field in dataclasses.fields(_NETWORKS[architecture])}
    _check_keys(sizes, fields - {"parent", "name"}, architecture, "network.")
    _check_rules(_network_rules(config["network"], config.get("frames")))
    return _NETWORKS[architecture](**config["network"])


def _network_rules(network: Mapping[str, Any], frames: object) -> Iterator[tuple[str, bool]]:
    """Lazily, since each rule relies on those before it. A bundle's config may be anything."""

    def is_size(value: object, least: int = 1) -> bool:
        return isinstance(value, int) and least <= value <= _MAX_SIZE

    sizes = [size for key, size in network.items() if key not in ("dropout", "remat")]
    yield f"frames must be from 3 to {_MAX_SIZE:,}", is_size(frames, 3)
    yield f"network sizes must be whole numbers from 1 to {_MAX_SIZE:,}", all(map(is_size, sizes))
    if "heads" in network:
        latent, identity, heads, rate = (
            network[k] for k in ("latent", "identity", "heads", "dropout")
        )
        yield "network.latent must be above network.identity", latent > identity
        divides = not (latent % heads or identity % heads)
        yield "network.heads must divide network.latent and network.identity", divides
        yield (
            "network.dropout must be from 0 to under 1",
            isinstance(rate, int | float) and 0 <= rate < 1,
        )


def _check_rules(rules: Iterable[tuple[str, bool]]) -> None:
    for rule, holds in rules:
        if not holds:
            raise InputError(f"In the config, {rule}.")


def _check_keys(section: object, wanted: set[str], architecture: str, prefix: str = "") -> None:
    found = set(section) if isinstance(section, Mapping) else set()
    for fault, keys in (("has the unknown", found - wanted), ("lacks the", wanted - found)):
        if keys:
            raise InputError(
                f"The config {fault} key '{prefix}{min(keys)}'. "
                f"For the {architecture} architecture, give {', '.join(sorted(wanted))}."
            )


def check_config(config: Mapping[str, Any]) -> None:
    network = make_network(config)
    stages = {"autoencoder_fraction"} if isinstance(network, Humos) else set()
    _check_keys(config, _KEYS | stages, config["architecture"])
    terms, weights = config["terms"], config["loss"]
    built_in = _TERMS[config["architecture"]]
    _check_keys(weights, built_in | terms.keys(), config["architecture"], "loss.")
    taken = ", ".join(sorted(terms.keys() & (built_in | _LOG_KEYS)))
    rules = {
        "targets must be 'batch' or 'random'": config["targets"] in ("batch", "random"),
        "schedule must be 'constant' or 'cosine'": config["schedule"] in ("constant", "cosine"),
        "zmp must be 'correct' or 'authors'": config["zmp"] in get_args(ZmpVariant),
        "learning_rate, weight_decay and the loss weights must not be negative": (
            min(config["learning_rate"], config["weight_decay"], *weights.values()) >= 0
        ),
        f"the term {taken} needs a name that is not built in": not taken,
        "every entry of terms must be a function": all(map(callable, terms.values())),
    }
    if isinstance(network, Humos):
        rules["autoencoder_fraction must be from 0 to 1"] = 0 <= config["autoencoder_fraction"] <= 1
    else:
        rules["the residual architecture takes only zmp = 'correct'"] = config["zmp"] == "correct"
    _check_rules(rules.items())
