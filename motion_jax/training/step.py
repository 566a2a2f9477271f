"""The training state, and the pure functions that advance and evaluate it."""

from collections.abc import Callable
from typing import Any, TypedDict

import jax
import jax.numpy as jnp
import optax

from motion_jax.geometry.arrays import Array
from motion_jax.training.task import Batch, Loss, Stage, Task, Variables

Metrics = dict[str, Array]
LossFunction = Callable[[Variables, Batch, Array, bool], Loss]


class State(TypedDict):
    variables: Variables
    optimizer: Any
    ema: Any  # the averaged "params", or None


def initial_state(task: Task, variables: Variables) -> State:
    params = variables["params"]
    ema = None if task.ema_decay is None else jax.tree.map(jnp.copy, params)
    return State(variables=variables, optimizer=task.optimizer.init(params), ema=ema)


def inference_variables(state: State) -> Variables:
    """The variables to validate and to ship: the average, where one is kept."""
    return state["variables"] | ({} if state["ema"] is None else {"params": state["ema"]})


def make_train_step(task: Task, stage: Stage) -> Callable[..., tuple[State, Metrics]]:
    """A function of (state, loss, batch, key, step). The loss is an argument for its arrays."""

    def where_trained(trained: Any, frozen: Any) -> Any:
        def choose(path: Any, a: Array, b: Array) -> Array:
            return a if stage.trains(jax.tree_util.keystr(path, simple=True, separator="/")) else b

        return jax.tree.map_with_path(choose, trained, frozen)

    def train_step(
        state: State, loss: LossFunction, batch: Batch, key: Array, step: Array
    ) -> tuple[State, Metrics]:
        variables, old = state["variables"], state["variables"]["params"]

        def objective(params: Any) -> tuple[Array, Loss]:
            params = where_trained(params, jax.lax.stop_gradient(params))
            result = loss(
                variables | {"params": params}, batch, jax.random.fold_in(key, step), True
            )
            return result.total, result

        gradients, result = jax.grad(objective, has_aux=True)(old)
        updates, optimizer = task.optimizer.update(gradients, state["optimizer"], old)
        # Momentum and weight decay would move a frozen parameter even with no gradient.
        params = where_trained(optax.apply_updates(old, updates), old)
        ema = state["ema"]
        if task.ema_decay is not None:
            ema = where_trained(optax.incremental_update(params, ema, 1 - task.ema_decay), ema)
        variables = variables | (result.updates or {}) | {"params": params}
        norms = {"grad_norm": optax.tree.norm(gradients), "param_norm": optax.tree.norm(params)}
        return State(variables=variables, optimizer=optimizer, ema=ema), _metrics(result) | norms

    return train_step


def validation_step(state: State, loss: LossFunction, batch: Batch, key: Array) -> Metrics:
    return _metrics(loss(inference_variables(state), batch, key, False))


def _metrics(loss: Loss) -> Metrics:
    return {"loss": loss.total, **loss.terms}
