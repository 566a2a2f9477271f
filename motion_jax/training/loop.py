"""The training loop: a run from its lock to its last stage, with logs and checkpoints."""

import collections
import contextlib
import functools
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
from jax.sharding import Mesh

from motion_jax.files.alongside import alongside
from motion_jax.files.errors import InputError, warn
from motion_jax.files.locations import locate
from motion_jax.files.lock import locked
from motion_jax.files.memory import give_back_memory
from motion_jax.nn.variables import Variables
from motion_jax.training import feed, fine_tuning, hosts
from motion_jax.training.checkpoints import Checkpoints, saved_steps
from motion_jax.training.config import as_dict
from motion_jax.training.first_state import FirstState, first_state
from motion_jax.training.options import options_of
from motion_jax.training.planning.chips import peak_flops
from motion_jax.training.planning.flops import step_flops
from motion_jax.training.runs import folder
from motion_jax.training.runs.meter import Meter
from motion_jax.training.runs.monitor import LeadMonitor, Monitor
from motion_jax.training.sharding import (
    BatchSharding,
    make_mesh,
    replicate,
    replicated,
)
from motion_jax.training.step import (
    Progress,
    TrainState,
    first_broken,
    inference_variables,
    jit_train_steps,
    loss_argument,
    validation_metrics,
    validation_step,
)
from motion_jax.training.stopping import StopSignal
from motion_jax.training.task import Stage, Task, run_keys

Row = dict[str, float]


def train_task(
    task: Task,
    config: Mapping[str, Any],
    workdir: str | Path,
    devices: Sequence[Any] | None = None,
    *,
    averaged: bool = False,
) -> Variables:
    """Trains, or resumes, the run in `workdir` on all devices. Returns the last step's variables.

    Their "params" are the raw ones. With `averaged` they are the moving average, if the task keeps
    one. `config` is a dict that is stored whole. It needs `steps`, `batch_size`, `seed`,
    `log_every` and `checkpoint_every`, and may have the keys of docs/training.md for fine-tuning
    and for carrying out a run. Validation runs at each checkpoint. After SIGTERM or Ctrl-C it
    saves, and raises `SystemExit` or `KeyboardInterrupt`.
    """
    workdir, config = locate(workdir), as_dict(config)
    options = options_of(config)
    mesh = make_mesh(devices, options.fsdp)
    hosts.from_lead(lambda: folder.check_config(workdir, config))
    task = fine_tuning.with_frozen(task, config)
    if options.sample_every and not task.sample:
        warn("sample_every is set, and this model's Task has no `sample` function to draw any.")
    taken = {} if saved_steps(workdir) else fine_tuning.inherited(task, config)
    with folder.keeping_checkpoints(workdir), contextlib.ExitStack() as stack:
        monitor = Monitor()

        def begin() -> tuple[int, list[int]]:
            nonlocal monitor
            check_lock = stack.enter_context(locked(workdir))
            done, bounds = folder.begin(workdir, config, task)
            monitor = LeadMonitor(workdir, done, config, check_lock, stack)
            return done, bounds

        done, bounds = hosts.from_lead(begin)
        if not hosts.holds_on_all(hosts.is_lead() or folder.is_same(workdir, config, task, done)):
            raise InputError(
                f"The processes do not all see the same run in {workdir}. Give them one config, "
                "one dataset and one body, and a --workdir on a shared disk or in gs://."
            )
        signal = stack.enter_context(StopSignal(mesh, _queue_length(mesh)))
        checkpoints = stack.enter_context(Checkpoints(workdir, options))
        launch = Launch(task, config, mesh, checkpoints, monitor, signal)
        first = first_state(task, config["seed"], taken, checkpoints, mesh)
        state = _train_stages(launch, first, [max(bound, done) for bound in bounds])
    return _gathered(inference_variables(state) if averaged else state["variables"], mesh)


def _queue_length(mesh: Mesh) -> int:
    """How many dispatches may still be unfinished when the host goes on to the next.

    They keep an accelerator busy while the host stalls. Each also delays a stop, and holds a batch.
    A CPU is its own host, and its steps take seconds.
    """
    return 1 if mesh.devices.flat[0].platform == "cpu" else 4


def _train_stages(launch: "Launch", first: FirstState, bounds: Sequence[int]) -> TrainState:
    """Each stage takes the steps from its bound to the next."""
    spans = zip(launch.task.stages, bounds, bounds[1:], strict=False)
    ahead = [(stage, start, stop) for stage, start, stop in spans if start < stop]
    for stage, _, _ in ahead[1:]:
        _rehearse(stage, first.shapes["variables"])
    state = None
    for stage, start, stop in ahead:
        trainer = StageTrainer(launch, stage, first.shapes)
        steps, _ = alongside(functools.partial(trainer.compiled, start), first.prepare)
        give_back_memory()  # The compiler leaves hundreds of megabytes in small pieces.
        state = trainer.run(steps, state or first.make(), start, stop)
    return state or first.make()


def _rehearse(stage: Stage, variables: Variables) -> None:
    """Traces a later stage's loss now, so that a fault in it does not wait for days."""

    def total(variables: Variables, batch: Any, key: jax.Array) -> Any:
        return stage.loss(variables, batch, key, False).total

    jax.eval_shape(total, variables, stage.full_batch(0, 1), run_keys(0)[0])


def _gathered(variables: Variables, mesh: Mesh) -> Variables:
    return jax.jit(lambda variables: variables, out_shardings=replicated(mesh))(variables)


class DivergedError(InputError):
    """A loss term, the gradient or a parameter stopped being finite."""


class Launch(NamedTuple):
    """What the stages share."""

    task: Task
    config: Mapping[str, Any]
    mesh: Mesh
    checkpoints: Checkpoints
    monitor: Monitor
    signal: StopSignal


class StageTrainer:
    def __init__(self, launch: Launch, stage: Stage, shapes: TrainState) -> None:
        task, self.config, self.mesh, self.checkpoints, self.monitor, self.signal = launch
        self.task, self.stage, self.options = task, stage, options_of(self.config)
        self.sharding = BatchSharding(self.mesh, self.config["batch_size"], self.options.accumulate)
        self.loss = replicate(loss_argument(stage), self.mesh)
        _, self.train_key, self.validation_key = run_keys(self.config["seed"])
        self.shapes = shapes
        validate = functools.partial(validation_step, self.mesh)
        self.validation_step = jax.jit(validate, out_shardings=replicated(self.mesh))
        size, peak = self.sharding.batch_size, peak_flops(self.mesh.devices.flat[0].device_kind)
        least = peak and step_flops(stage, shapes["variables"], size) / (peak * self.mesh.size)
        self.meter = Meter(size, least)

    def run(self, train_steps: Any, state: TrainState, done: int, stop: int) -> TrainState:
        """Trains from `done` steps to `stop`. No result is read before the next pause."""
        length, queued = self.options.steps_per_dispatch, _queue_length(self.mesh)
        running: collections.deque[tuple[int, Progress]] = collections.deque()
        intervals = [self.config["log_every"], self.config["checkpoint_every"]]
        intervals += filter(None, (self.options.keep_every, self.options.sample_every))
        spans = feed.dispatches(done, stop, length, *intervals)
        with contextlib.closing(
            feed.prefetched(self.stage, self.sharding, spans, length)
        ) as batches:
            self.meter.start(done)
            for steps, coming in batches:
                last = running[-1][1] if running else None
                arguments = self.meter.wait(coming, last), self.train_key, steps.start, steps.stop
                state, progress = train_steps(state, self.loss, *arguments)
                progress = first_broken(last, progress) if last else progress
                running.append((steps.stop, progress))
                self.finish(running, leaving=queued)
                is_stopping = self.signal.is_due() and steps.stop < self.config["steps"]
                if is_stopping or steps.stop == stop or any(steps.stop % n == 0 for n in intervals):
                    self.finish(running, leaving=0)
                    self.pause(state, steps.stop, self.checked(progress), is_stopping)
        return state

    def finish(self, running: collections.deque[tuple[int, Progress]], leaving: int) -> None:
        """Waits for the oldest dispatches, while the devices go on with the others."""
        while len(running) > leaving:
            done, progress = running.popleft()
            jax.block_until_ready(progress.done)
            self.monitor.advance(self.stage.name, done)

    def compiled(self, done: int) -> Any:
        """Ahead of the first step, so that no logged speed includes compiling."""
        batches = feed.load(
            self.stage, self.sharding, range(done, done + 1), self.options.steps_per_dispatch
        )
        steps = jit_train_steps(self.task, self.stage, self.shapes, self.mesh)
        with jax.set_mesh(self.mesh):
            return steps.lower(self.shapes, self.loss, batches, self.train_key, 0, 0).compile()

    def pause(self, state: TrainState, done: int, metrics: Row, is_stopping: bool) -> None:
        def is_at(interval: int) -> bool:
            return interval > 0 and done % interval == 0

        saves = self.config["checkpoint_every"], self.options.keep_every, self.config["steps"]
        is_due = any(map(is_at, saves))
        speed = self.meter.read(done)
        validation = self.validate(state, done) if is_due else {}
        if is_due or is_at(self.config["log_every"]):
            row = {"step": done, "stage": self.stage.name, "loss": metrics["loss"]}
            rate = (
                {"learning_rate": float(self.task.schedule(done - 1))} if self.task.schedule else {}
            )
            self.monitor.log(row | metrics | rate | speed | validation)
        if is_due or is_stopping:
            self.monitor.flush()
            self.checkpoints.save(done, state, self.stage.name, validation.get("val_loss"))
        else:
            self.checkpoints.check()
        if is_stopping:
            self.signal.stop()
        if is_at(self.options.sample_every) and self.task.sample:
            variables = jax.device_get(_gathered(inference_variables(state), self.mesh))
            self.monitor.show(done, functools.partial(self.task.sample, variables))
        self.meter.start(done)

    def checked(self, progress: Progress) -> Row:
        done, metrics = jax.device_get(progress)
        return self.finite(metrics, f"Step {done}")

    def validate(self, state: TrainState, step: int) -> Row:
        """Each term over all held-out examples, with fixed noise."""
        losses, sharding = [], None
        for index, (size, build) in enumerate(self.stage.lazy_validation()):
            # Later batches are padded to the first one's size: one shape, one compilation.
            if sharding is None or size > sharding.batch_size:
                sharding = BatchSharding(self.mesh, size, self.options.accumulate)
            arguments = (
                sharding.place_rows(size, build),
                jax.random.fold_in(self.validation_key, index),
            )
            with jax.set_mesh(self.mesh):
                losses.append(jax.device_get(self.validation_step(state, self.loss, *arguments)))
        if not losses:
            return {}
        row = self.finite(validation_metrics(losses), f"Validation at step {step}")
        return {f"val_{name}": value for name, value in row.items()}

    def finite(self, metrics: Any, where: str) -> Row:
        row = {name: float(value) for name, value in metrics.items()}
        broken = [name for name, value in row.items() if not math.isfinite(value)]
        if broken:
            # The total and the norms follow any broken term, so they are named only alone.
            terms = [n for n in broken if n not in ("loss", "grad_norm", "param_norm")] or broken
            latest = self.checkpoints.latest
            raise DivergedError(
                f"{where} is not finite: {', '.join(f'{n} = {row[n]}' for n in terms)}. "
                + (f"The checkpoint of step {latest} is intact. " if latest else "")
                + "Look for a broken take. To lower the learning rate or that term's weight, "
                + f"{folder.how_to_branch(self.checkpoints.workdir)}."
            )
        return row
