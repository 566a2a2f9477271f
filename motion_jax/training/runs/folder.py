"""A run's folder: its config, and the record of what it was trained on."""

import contextlib
import itertools
import json
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from motion_jax.bundles.own_code import as_stored, digests, flatten, is_code, warn_of_edits
from motion_jax.files.atomic import write_json
from motion_jax.files.errors import InputError
from motion_jax.files.extras import check_installed
from motion_jax.files.manifests import check_layout, read_json, read_manifest
from motion_jax.files.notices import say
from motion_jax.training import checkpoints
from motion_jax.training.config import check_counts
from motion_jax.training.options import OPTION_KEYS, options_of
from motion_jax.training.runs import metric_log
from motion_jax.training.task import Task
from motion_jax.version import __version__

FORMAT_VERSION = 1
CONFIG, RECORD = "config.json", "run.json"
_CONFIG_LAYOUT = {"model?": str, "data?": str, "body?": str}
_RECORD_LAYOUT = {
    "stage_starts": [int],
    "code_digests?": {str: str},
    "body?": {"name": str},
    "subjects?": {str: [str]},
}

# Keys that may change on resuming. Data and body may move: their content is checked instead.
_FREE_KEYS = {"steps", "log_every", "checkpoint_every", "data", "body", *OPTION_KEYS}
_FREE_SECTIONS = ("sampling.", "classifier.")  # Training never reads them.


def read_run(workdir: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """The run's config, and its record: versions, dataset, body and the stages' first steps."""
    if not (workdir / RECORD).is_file():
        raise InputError(f"{workdir} is no training run. Give a --workdir of `motion-jax train`.")
    record = read_manifest(workdir / RECORD, FORMAT_VERSION, _RECORD_LAYOUT)
    check_layout(config := read_json(workdir / CONFIG), _CONFIG_LAYOUT, workdir / CONFIG)
    return config, record


def is_free_key(key: str) -> bool:
    return key in _FREE_KEYS or key.startswith(_FREE_SECTIONS)


def check_config(
    workdir: Path,
    config: Mapping[str, Any],
    completed: Callable[[dict[str, Any]], Mapping[str, Any]] = dict,
) -> None:
    """Refuses a config that is out of range, or that conflicts with the run in `workdir`.

    `completed` gives the run's stored config the defaults of keys that were added since.
    """
    check_counts(config)
    if options_of(config).tensorboard:
        check_installed("tensorboardX", "TensorBoard")
    if options_of(config).wandb:
        check_installed("wandb", "Weights & Biases")
    done = checkpoints.saved_steps(workdir)
    if not (workdir / RECORD).exists():
        if done or any((workdir / name).exists() for name in (CONFIG, metric_log.FILE)):
            raise InputError(f"{workdir} holds another program's files. Choose another --workdir.")
        return
    if not done and not metric_log.read_rows(workdir):
        return  # A launch that failed at once has nothing to lose.
    stored, now = read_run(workdir)[0], flatten(as_stored(config))
    before = flatten(as_stored(completed(stored))) | flatten(stored)
    # Some runs hold only the type's name of a Path or a NumPy number.
    named = flatten(json.loads(json.dumps(config, default=lambda value: type(value).__name__)))
    changes = [
        f"{key} is {value!r} there and {now.get(key)!r} here"
        for key, value in before.items()
        if not is_free_key(key) and value not in (now.get(key), named.get(key))
    ]
    changes += [
        f"the function {key} is new"
        for key, value in flatten(config).items()
        if is_code(value) and key not in before and not is_free_key(key)
    ]
    if done and config["steps"] < done[-1]:
        changes.append(f"it has done {done[-1]} steps and steps is {config['steps']} here")
    if changes:
        raise conflict(workdir, "; ".join(changes))


def newer_keys(
    workdir: Path,
    config: Mapping[str, Any],
    completed: Callable[[dict[str, Any]], Mapping[str, Any]],
) -> list[str]:
    """The loss terms and conditions that `config` turns on, and that the run is older than.

    A preset may gain one. The command that began a run must still resume it, without that one.
    """
    if not (workdir / RECORD).is_file() or not checkpoints.saved_steps(workdir):
        return []
    stored, now = read_run(workdir)[0], flatten(config)
    # A key that is newer than the run, and not 0 by default, names a term that it always had.
    unused = {key for key, value in flatten(completed(stored)).items() if value == 0}
    added = sorted(key for key in unused - flatten(stored).keys() if now.get(key))
    if keys := [key for key in added if key.startswith(("loss.", "conditions."))]:
        say(
            f"{workdir} began before the config had {' and '.join(keys)}, and goes on as it began. "
            f"To train with all of it, {how_to_branch(workdir)}."
        )
    return keys


def conflict(workdir: Path, fault: str) -> InputError:
    return InputError(
        f"The config conflicts with the run in {workdir}: {fault}. "
        f"Restore that to resume, or {how_to_branch(workdir)}."
    )


def how_to_branch(workdir: Path) -> str:
    warm = f", with --config.init_from={workdir} to start from its weights"
    return "choose a new --workdir" + (warm if checkpoints.saved_steps(workdir) else "")


@contextlib.contextmanager
def keeping_checkpoints(workdir: Path) -> Iterator[None]:
    """Says what is left of a run that could not be written to."""
    try:
        yield
    except OSError as error:
        steps = checkpoints.saved_steps(workdir)
        raise OSError(
            f"{workdir} cannot be written ({error.strerror or error}). "
            + (f"The checkpoint of step {steps[-1]} is intact. " if steps else "")
            + "Make room or mend that, and run the same command again."
        ) from error


def begin(workdir: Path, config: Mapping[str, Any], task: Task) -> tuple[int, list[int]]:
    """Records a new or resumed run. Returns the steps done, and the stages' bounds in steps."""
    check_config(workdir, config)
    done = max(checkpoints.saved_steps(workdir), default=0)
    shares = itertools.accumulate(stage.fraction for stage in task.stages[:-1])
    starts = [0, *(round(share * config["steps"]) for share in shares)]
    if done:
        record = read_run(workdir)[1]
        for key, value in task.provenance.items():
            if record.get(key) != value:
                raise conflict(workdir, f"the {key} is not the one that it was trained on")
        if len(record["stage_starts"]) != len(starts):
            raise conflict(workdir, "it has other stages")
        # Raising `steps` must not send a run back to a stage that it has left.
        pairs = zip(record["stage_starts"], starts, strict=True)
        starts = [old if old < done else max(new, done) for old, new in pairs]
        warn_of_edits(record.get("code_digests") or {}, config, workdir)
        _say_if_rate_changes(workdir, config, task, done)
    versions = {"format_version": FORMAT_VERSION, "motion_jax": __version__}
    own = {"stage_starts": starts, "code_digests": digests(config)}
    write_json(workdir / RECORD, {**versions, **task.provenance, **own})
    write_json(workdir / CONFIG, as_stored(config))
    return done, [*starts, config["steps"]]


def _say_if_rate_changes(workdir: Path, config: Mapping[str, Any], task: Task, done: int) -> None:
    """A schedule over `steps` starts again from a higher rate when they are raised."""
    before, steps = read_run(workdir)[0].get("steps"), config["steps"]
    if before == steps or not task.schedule or done == steps:
        return
    first, last = (float(task.schedule(step)) for step in (done, steps - 1))
    logged = [
        row.get("learning_rate") for row in metric_log.read_rows(workdir) if row["step"] <= done
    ]
    was = logged[-1] if logged and isinstance(logged[-1], float) else None
    if config.get("schedule") != "constant" and {first, last} != {was}:
        say(
            f"steps has changed from {before} to {steps}. The learning rate goes on from "
            f"{first:.3g} after step {done}" + ("." if was is None else f". It was {was:.3g}.")
        )


def is_same(workdir: Path, config: Mapping[str, Any], task: Task, done: int) -> bool:
    """Whether this process sees the run that the lead has begun, and would train the same."""
    if not (workdir / CONFIG).is_file():
        return False
    stored, record = read_run(workdir)
    own = dict.fromkeys(("data", "body", "callback"))  # to each process
    return (
        stored | own == as_stored(config) | own
        and all(record.get(key) == value for key, value in task.provenance.items())
        and max(checkpoints.saved_steps(workdir), default=0) == done
    )
