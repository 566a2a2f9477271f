"""What a model hands to the training loop."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import optax
from flax.traverse_util import flatten_dict

from motion_jax.geometry.arrays import Array

# Flax collections. "params" is trained; the others, such as normalisation, take no gradient.
Variables = dict[str, Any]
# Arrays whose first axis is the example. The loop adds "present" (B,), which is False on the rows
# that pad a batch out over the devices. A loss must leave those rows out.
Batch = dict[str, Array]


class Loss(NamedTuple):
    total: Array
    terms: Mapping[str, Array]  # scalars, logged by name
    updates: Variables | None = None  # new values for collections other than "params"


@dataclasses.dataclass(frozen=True)
class Stage:
    name: str
    fraction: float  # of the run's steps
    # (variables, batch, key, training) to Loss. Bind large arrays, such as a body, with
    # `jax.tree_util.Partial`: they then enter the step as arguments and not as compiled constants.
    loss: Callable[[Variables, Batch, Array, bool], Loss]
    batch: Callable[[int], Batch]  # a pure function of the step
    validation: Callable[[], Iterable[Batch]] = tuple  # every held-out example once
    trains: Callable[[str], bool] = lambda path: True  # asked of paths like "decoder/head/bias"


@dataclasses.dataclass(frozen=True)
class Task:
    init: Callable[[Array], Variables]  # a pure function of a key
    optimizer: optax.GradientTransformation
    stages: Sequence[Stage]
    # Facts that the run stores and that must not change when it resumes: the dataset's
    # fingerprint under "dataset", and the body under "body".
    provenance: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    ema_decay: float | None = None  # keeps an average of the parameters, and validates with it


def row_keys(key: Array, rows: int) -> Array:
    """One key per example, so that its noise does not depend on padding or on the device count."""
    return jax.vmap(jax.random.fold_in, (None, 0))(key, jax.numpy.arange(rows))


def first_mismatch(found: Variables, wanted: Variables) -> str | None:
    """Says where two sets of variables first differ in their names or shapes, if they do."""
    have, need = (
        {name: array.shape for name, array in flatten_dict(tree, sep="/").items()}
        for tree in (found, wanted)
    )
    for name in sorted(have.keys() | need.keys()):
        if have.get(name) != need.get(name):
            return f"{name} is {have.get(name, 'absent')}, not {need.get(name, 'absent')}"
    return None
