"""The state that a launch starts from: the latest checkpoint's, or a new one.

Its shapes are known at once, so the train step can be compiled before the state is there.
"""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
from jax.sharding import Mesh

from motion_jax.nn.variables import by_path
from motion_jax.training import fine_tuning
from motion_jax.training.checkpoints import Checkpoints
from motion_jax.training.runs import folder
from motion_jax.training.sharding import abstract_state, state_shardings
from motion_jax.training.step import TrainState, initial_state
from motion_jax.training.task import Task, run_keys


class FirstState(NamedTuple):
    shapes: TrainState  # each with its sharding
    prepare: Callable[[], Any]  # It only compiles what `make` runs, so any thread may call it.
    make: Callable[[], TrainState]


def first_state(
    task: Task, seed: int, taken: Mapping[str, Any], checkpoints: Checkpoints, mesh: Mesh
) -> FirstState:
    """A new one has the variables `taken` from `init_from`."""

    def create(key: jax.Array, taken: Mapping[str, Any]) -> TrainState:
        return initial_state(task, fine_tuning.merged(task.init(key), taken))

    key = run_keys(seed)[0]
    if checkpoints.latest is None:
        shapes: Any = jax.eval_shape(create, key, taken)
        lowered = jax.jit(create, out_shardings=state_shardings(shapes, mesh)).lower(key, taken)
        compiled = functools.cache(lowered.compile)
        return FirstState(abstract_state(shapes, mesh), compiled, lambda: compiled()(key, taken))
    fresh, stored = by_path(jax.eval_shape(task.init, key)), checkpoints.stored_shapes("variables")
    tables = {
        path: jax.ShapeDtypeStruct(stored[path], array.dtype)
        for path, array in fresh.items()
        if path in stored and path.partition("/")[0] in task.tables
    }
    shapes = jax.eval_shape(create, key, tables)
    for part, name in (("variables", "network"), ("opt_state", "optimiser")):
        # Orbax would call a sound checkpoint unreadable, when it is the user's code that changed.
        wanted = sorted(_stored_shape(array) for array in jax.tree.leaves(shapes[part]))
        if wanted != sorted(checkpoints.stored_shapes(part).values()):
            raise folder.conflict(checkpoints.workdir, f"it has the arrays of another {name}")
    shapes = abstract_state(shapes, mesh)
    state = checkpoints.restore(shapes)  # A damaged checkpoint is reported before any compiling.
    return FirstState(shapes, lambda: None, lambda: state)


def _stored_shape(array: jax.ShapeDtypeStruct) -> tuple[int, ...]:
    is_key = jax.dtypes.issubdtype(array.dtype, jax.dtypes.prng_key)
    return jax.eval_shape(jax.random.key_data, array).shape if is_key else array.shape
