"""The training loop."""

import functools
import math
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh
from jax.tree_util import Partial
from tqdm.auto import tqdm

from motion_jax.files.errors import InputError
from motion_jax.training import metric_log, run
from motion_jax.training.checkpoints import Checkpoints, load_variables, saved_steps
from motion_jax.training.devices import make_mesh, replicated, shard_batch
from motion_jax.training.step import State, initial_state, make_train_step, validation_step
from motion_jax.training.task import Stage, Task, Variables, first_mismatch

Row = dict[str, float]


class DivergedError(InputError):
    """A loss term, the gradient or a parameter stopped being finite."""


def train_task(
    task: Task, config: Mapping[str, Any], workdir: str | Path, mesh: Mesh | None = None
) -> Variables:
    """Trains, or resumes, the run in `workdir` on all devices. Returns the final variables.

    It reads `steps`, `batch_size`, `seed`, `log_every`, `checkpoint_every` and `init_from` from
    `config`, a plain dict that is stored whole. Validation runs at each checkpoint.
    """
    workdir, mesh = Path(workdir), mesh or make_mesh()
    run.check_config(workdir, config)
    is_warm = config.get("init_from") and not saved_steps(workdir)
    warm = _warm_start(task, Path(config["init_from"]).expanduser()) if is_warm else None
    with run.locked(workdir):
        bounds = run.begin(workdir, config, task)
        with Checkpoints(workdir) as checkpoints, jax.set_mesh(mesh):
            state = _first_state(task, config["seed"], warm, checkpoints, mesh)
            done = checkpoints.latest or 0
            _rehearse(task.stages[1:], state, mesh)
            with tqdm(total=config["steps"], initial=done, unit="step", smoothing=0.05) as bar:
                for stage, start, stop in zip(task.stages, bounds, bounds[1:], strict=False):
                    trainer = _StageTrainer(task, stage, config, mesh, checkpoints, bar)
                    state = trainer.run(state, max(start, done), stop)
    return state["variables"]


def _rehearse(stages: Sequence[Stage], state: State, mesh: Mesh) -> None:
    """Traces the later stages' losses now, so that a fault in one does not wait for days."""
    for stage in (stage for stage in stages if stage.fraction):
        batch = shard_batch(stage.batch(0), mesh)
        jax.eval_shape(functools.partial(validation_step, state, stage.loss), batch, _keys(0)[0])


def _keys(seed: int) -> jax.Array:
    """The keys for initialisation, training and validation."""
    return jax.random.split(jax.random.key(seed), 3)


def _warm_start(task: Task, source: Path) -> Variables:
    """Another run's latest variables, normalisation included. The optimiser starts afresh."""
    theirs, ours = run.read_run(source)[1].get("body"), task.provenance.get("body")
    if theirs and ours and theirs["name"] != ours["name"]:
        raise InputError(
            f"{source} was trained on the {theirs['name']} body, and this run uses the "
            f"{ours['name']} body. Give an init_from of the same body."
        )
    variables = load_variables(source, "latest")
    if fault := first_mismatch(variables, jax.eval_shape(task.init, _keys(0)[0])):
        raise InputError(
            f"{source} is another network: {fault}. Use its sizes, or another init_from."
        )
    return variables


def _first_state(
    task: Task, seed: int, warm: Variables | None, checkpoints: Checkpoints, mesh: Mesh
) -> State:
    def create(key: jax.Array, warm: Variables | None) -> State:
        return initial_state(task, task.init(key) if warm is None else warm)

    jitted, key = jax.jit(create, out_shardings=replicated(mesh)), _keys(seed)[0]
    if checkpoints.latest is None:
        return jitted(key, warm)
    return checkpoints.restore(jitted.eval_shape(key, warm))


class _StageTrainer:
    """One stage's compiled steps, and the logging, validation and saving around them."""

    def __init__(
        self,
        task: Task,
        stage: Stage,
        config: Mapping[str, Any],
        mesh: Mesh,
        checkpoints: Checkpoints,
        bar: tqdm,
    ) -> None:
        self.stage, self.config, self.mesh = stage, config, mesh
        self.checkpoints, self.bar = checkpoints, bar
        loss = stage.loss if isinstance(stage.loss, Partial) else Partial(stage.loss)
        self.loss = jax.device_put(loss, replicated(mesh))
        _, self.train_key, self.validation_key = _keys(config["seed"])
        jit = functools.partial(jax.jit, out_shardings=replicated(mesh))
        self.train_step = jit(make_train_step(task, stage), donate_argnums=0)
        self.validation_step = jit(validation_step)

    def run(self, state: State, done: int, stop: int) -> State:
        """Trains from `done` steps to `stop`."""
        config = self.config
        for pause in _pauses(done, stop, config["log_every"], config["checkpoint_every"]):
            self.bar.set_description(self.stage.name, refresh=False)
            began = time.perf_counter()
            state, metrics = self.advance(state, done, pause)
            rate = (pause - done) * config["batch_size"] / (time.perf_counter() - began)
            done = pause
            saves = done % config["checkpoint_every"] == 0 or done == config["steps"]
            validation = self.validate(state, done) if saves else {}
            if saves or done % config["log_every"] == 0:
                row = {"step": done, "stage": self.stage.name, "loss": metrics["loss"], **metrics}
                row |= {"examples_per_second": rate, **validation}
                metric_log.append(self.checkpoints.workdir, row)
            if saves:
                self.checkpoints.save(done, state, self.stage.name, validation.get("val_loss"))
        return state

    def advance(self, state: State, done: int, stop: int) -> tuple[State, Row]:
        """Steps without waiting: each step's metrics are read while the next one runs."""
        previous = None
        for step in range(done, stop):
            batch = shard_batch(self.stage.batch(step), self.mesh)
            state, metrics = self.train_step(state, self.loss, batch, self.train_key, step)
            if previous is not None:
                self.report(previous, step)
            previous = metrics
        return state, self.report(previous, stop)

    def report(self, metrics: Any, step: int) -> Row:
        row = self.finite(metrics, f"Step {step}")
        self.bar.set_postfix(loss=f"{row['loss']:.4g}", refresh=False)
        self.bar.update()
        return row

    def validate(self, state: State, step: int) -> Row:
        """The mean over the held-out batches, weighted by their examples, with fixed noise."""
        rows, counts = [], []
        for index, batch in enumerate(self.stage.validation()):
            counts.append(len(jax.tree.leaves(batch)[0]))
            batch = shard_batch(batch, self.mesh, at_least=counts[0])  # One shape, one compilation.
            key = jax.random.fold_in(self.validation_key, index)
            metrics = self.validation_step(state, self.loss, batch, key)
            rows.append(self.finite(metrics, f"Validation at step {step}"))
        return {
            f"val_{name}": float(np.average([row[name] for row in rows], weights=counts))
            for name in (rows[0] if rows else ())
        }

    def finite(self, metrics: Any, where: str) -> Row:
        row = {name: float(value) for name, value in jax.device_get(metrics).items()}
        broken = [name for name, value in row.items() if not math.isfinite(value)]
        if broken:
            # The total and the norms follow any broken term, so they are named only alone.
            terms = [n for n in broken if n not in ("loss", "grad_norm", "param_norm")] or broken
            latest = self.checkpoints.latest
            raise DivergedError(
                f"{where} is not finite: {', '.join(f'{n} = {row[n]}' for n in terms)}. "
                + (f"The checkpoint of step {latest} is intact. " if latest else "")
                + "Look for a broken take. To lower the learning rate or that term's weight, "
                + f"{run.how_to_branch(self.checkpoints.workdir)}."
            )
        return row


def _pauses(done: int, stop: int, *intervals: int) -> Iterator[int]:
    """The steps after `done` that are multiples of an interval, and `stop`."""
    while done < stop:
        done = min(stop, *((done // interval + 1) * interval for interval in intervals))
        yield done
