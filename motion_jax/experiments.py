"""What every model can do: load its config, train, plan, export and load."""

import dataclasses
import functools
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jax

from motion_jax.body.loading import BodyLike
from motion_jax.bundles.bundle import Bundle, check_destination, new_manifest, write_bundle
from motion_jax.bundles.onnx.folder import Functions, write_onnx
from motion_jax.bundles.own_code import digests, flatten, is_code
from motion_jax.data.store import SAMPLE
from motion_jax.files.arguments import shown
from motion_jax.files.errors import InputError
from motion_jax.files.locations import expanded, locate
from motion_jax.files.manifests import read_json
from motion_jax.files.schema import as_plain, defaults_of
from motion_jax.models import Model, find_model, model_of, model_of_bundle
from motion_jax.nn.variables import Variables
from motion_jax.training.config import TrainConfig, as_dict
from motion_jax.training.options import Options
from motion_jax.training.runs.trained import load_trained
from motion_jax.training.task import Task

if TYPE_CHECKING:
    from ml_collections import ConfigDict


def load_config(spec: str | Path, overrides: Mapping[str, Any] | None = None) -> "ConfigDict":
    """The config `NAME_OR_FILE[:PRESET]`, locked, with `overrides` such as {"loss.kl": 0}.

    A config file is a Python program with a `get_config(preset)`, so load only files that you
    trust. Keys that the file leaves out have their defaults.
    """
    from motion_jax.training.config_files import fill_in, override, run_config_file

    config = run_config_file(spec)
    fill_in(config, _defaults(config.to_dict()))
    override(config, overrides or {}, spec)
    return config


def _defaults(config: Mapping[str, Any]) -> dict[str, Any]:
    """Some depend on other keys, as a network's do on its class."""
    if not (model := find_model(config)):
        return as_plain(Options())
    try:
        return as_plain(model.config.of(config))
    except InputError:  # An override may yet mend it. If not, its use will say what is wrong.
        return defaults_of(model.config)


def _typed(config: Any, **changes: Any) -> tuple[Model, TrainConfig]:
    is_file = isinstance(config, str | os.PathLike)
    model = model_of(config := as_dict(load_config(config) if is_file else config) | changes)
    return model, model.config.of(config)


def make_task(config: Any) -> Task:
    """The `Task` that `train` would run, with its dataset read, for a loop of your own.

    `config` is a name such as "humos:small", a config file, or a loaded config. The task's `init`
    gives the variables of `init_from`, and its optimiser leaves those of `freeze` alone.
    """
    from motion_jax.training import fine_tuning

    model, typed = _typed(config)
    task = fine_tuning.with_frozen(model.make_task(typed), settings := as_plain(typed))
    taken = fine_tuning.inherited(task, settings)
    return dataclasses.replace(task, init=lambda key: fine_tuning.merged(task.init(key), taken))


def train(
    config: Any,
    workdir: str | Path,
    *,
    callback: Callable[[dict[str, Any]], object] | None = None,
    averaged: bool = False,
) -> Variables:
    """Trains a model in the folder `workdir`, or resumes it. Returns the last step's variables.

    `config` is a name such as "humos:small", a config file, or a loaded config. `callback` is
    called with each row that goes into the log.

    The returned "params" are the raw ones, which the optimiser updates. Move-in-2D also keeps a
    moving average of them, and that is what validation, `export` and `load_model` use. Pass
    `averaged=True` to get it. For a model with no average the two are the same.
    """
    from motion_jax.training.checkpoints import saved_steps
    from motion_jax.training.hosts import from_lead
    from motion_jax.training.loop import train_task
    from motion_jax.training.runs.folder import check_config, newer_keys

    model, typed = _typed(config, **{"callback": callback} if callback else {})
    settings = as_plain(typed)
    completed = functools.partial(_completed, model, settings)
    keys = from_lead(lambda: newer_keys(locate(workdir), settings, completed))
    for section, name in (newer := [key.split(".", 1) for key in keys]):
        settings[section][name] = type(settings[section][name])(0)
        typed = model.config.of(settings)
    # Before the data is read, which can take minutes.
    from_lead(lambda: check_config(locate(workdir), settings, completed))
    for section, name in newer:  # The stored config stays without them, for the next time.
        del settings[section][name]
    if typed.init_from and saved_steps(locate(workdir)):
        # The run has all that it took from its parent, which may be gone by now.
        typed = dataclasses.replace(typed, init_from=str(workdir))
    return train_task(model.make_task(typed), settings, workdir, averaged=averaged)


def _completed(model: Model, now: Mapping[str, Any], stored: dict[str, Any]) -> dict[str, Any]:
    """A run's config with the defaults of any newer keys, and with the code of `now`."""
    has_code = {key.partition(".")[0] for key, value in flatten(now).items() if is_code(value)}
    try:
        return as_plain(
            model.config.of(stored | {key: now[key] for key in has_code & stored.keys()})
        )
    except InputError:  # Then it differs from `now`, and the comparison says how.
        return stored


def plan(config: Any, topology: str, *, simulate: bool = False) -> dict[str, Any]:
    """The memory, arithmetic and communication of one step on a TPU slice such as "v5e-16".

    The step is compiled and not run. `simulate` uses the CPU's compiler in place of the TPU's. A
    config with no data is planned on the bundled take. Call it before anything else uses JAX.
    """
    from motion_jax.training.fine_tuning import with_frozen
    from motion_jax.training.planning import topologies
    from motion_jax.training.planning.plan import plan_task

    (model, typed), tpu = _typed(config), topologies.Slice.named(str(topology))
    typed = dataclasses.replace(typed, data=typed.data or SAMPLE)
    devices = (topologies.simulated_devices if simulate else topologies.compile_only_devices)(tpu)
    settings = as_plain(typed)
    return plan_task(with_frozen(model.make_task(typed), settings), settings, tpu, devices)


def load_model(
    source: str | Path,
    *,
    step: int | str | None = None,
    config: Any = None,
    body: BodyLike | None = None,
) -> Any:
    """A shipped model, a bundle or a run of any kind, as its loader such as `load_lpn` gives it.

    `step` picks a run's checkpoint: a number, "latest", or by default "best". `config` is the
    config file of a model that was trained with a network or a `Model` of your own.
    """
    bundle = load_trained(source, step, config)
    model = model_of_bundle(bundle)
    return model.load(bundle, body) if model else bundle


def as_bundle(source: Any, step: int | str | None, config: Any) -> Bundle:
    """From a name, a path, or what `load_model` returned."""
    bundle = getattr(source, "bundle", source)
    if not isinstance(bundle, Bundle):
        return load_trained(source, step, config)
    if step is not None:
        raise InputError("A loaded model holds one step. Give `step` when loading it.")
    return bundle


def export(
    run: Any,
    out: str | Path,
    *,
    stablehlo: bool = False,
    body: BodyLike | None = None,
    credit: str | None = None,
    scores: Mapping[str, Any] | str | Path | None = None,
    step: int | str | None = None,
    config: Any = None,
    onnx: bool = False,
) -> None:
    """Writes a run's checkpoint, another bundle or a loaded model as the bundle `out`.

    Where training kept a moving average of the parameters, the bundle has that. `step` and `config`
    are as in `load_model`. `credit` names the makers of the training data. `scores`, a dict or a
    JSON file, join the validation losses in the manifest. `body` is needed only for `stablehlo`,
    and is by default the run's own. A bundle that has StableHLO gets it anew.

    With `onnx`, `out` is not a bundle, but LPN-FiLM's whole controller for a game engine.
    """
    out = locate(out)
    if onnx and (stablehlo or scores):
        raise InputError("--onnx writes no bundle. Export again for --stablehlo or --scores.")
    if not onnx:
        check_destination(out)
    bundle = as_bundle(run, step, config)
    if model := model_of_bundle(bundle):
        bundle = model.complete(bundle)
    manifest = {key: value for key, value in bundle.manifest.items() if key != "stablehlo"}
    if not isinstance(credit, str | None):
        raise InputError(f"credit is {shown(credit)}. Give text.")
    credit = credit or manifest["training"].get("credit", "")
    if onnx:
        if not (model and model.make_onnx):
            raise InputError(f"{bundle.name} has no ONNX form, as LPN-FiLM has. Use --stablehlo.")
        is_loaded = hasattr(run, "bundle")  # It may differ from its bundle, as in foot locking.
        loaded = run if is_loaded else model.load(bundle, body)
        write_onnx(Functions(*model.make_onnx(loaded)), credit, out)
        return
    manifest["training"] = manifest["training"] | {"credit": credit}
    manifest["scores"] = manifest["scores"] | _as_scores(scores)
    program = None
    if stablehlo or "stablehlo" in bundle.manifest:
        from motion_jax.bundles.stablehlo import Program, serialise

        if not (model and model.make_program):
            raise InputError(f"{bundle.name} has no StableHLO form. Give its Model a make_program.")
        loaded = model.load(bundle, body or getattr(run, "body", None))
        program, manifest["stablehlo"] = serialise(Program(*model.make_program(loaded)))
    write_bundle(dataclasses.replace(bundle, manifest=manifest), out, program)


def _as_scores(scores: Any) -> dict[str, Any]:
    if isinstance(scores, str | os.PathLike):
        return read_json(expanded(os.fspath(scores)))
    return jax.tree.map(lambda x: x.tolist() if hasattr(x, "tolist") else x, dict(scores or {}))


def export_variables(variables: Variables, config: Any, out: str | Path) -> None:
    """Writes the `variables` that a loop of your own has trained for `config` as the bundle `out`.

    They have the collections of the task's `init`. The dataset is read again.
    """
    check_destination(locate(out))
    if not isinstance(variables, Mapping) or "params" not in variables:
        raise InputError(
            "variables has no 'params'. Give all that `init` made, with the new 'params'."
        )
    model, typed = _typed(config)
    settings, task = as_plain(typed), model.make_task(typed)
    manifest = new_manifest(settings, {**task.provenance, "code_digests": digests(settings)}, None)
    export(Bundle(manifest, jax.device_get(variables), "The model"), out)
