"""Bundles: a trained model as a JSON manifest and safetensors, with no pickle and no dataset."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from flax.traverse_util import flatten_dict, unflatten_dict

from motion_jax.assets import SHIPPED_MODELS
from motion_jax.files.atomic import atomic_folder, check_replaceable, write_json
from motion_jax.files.errors import InputError, blaming
from motion_jax.files.limits import MAX_ARRAY_BYTES, check_file
from motion_jax.files.locations import locate
from motion_jax.files.manifests import read_json, read_manifest
from motion_jax.training.task import Variables, first_mismatch
from motion_jax.version import __version__

FORMAT_VERSION = 1
MANIFEST, WEIGHTS, PROGRAM = "bundle.json", "weights.safetensors", "model.stablehlo"

_RUN_CONFIG = "config.json"
_LAYOUT = {
    "model": str,
    "config": dict,
    "training": {"subjects?": {str: [str]}, "credit?": str},
    "scores": dict,
}
_PATH_KEYS = ("data", "body", "init_from")  # They mean nothing on another machine.


@dataclasses.dataclass(frozen=True, eq=False)
class Bundle:
    """docs/bundles.md describes the manifest."""

    manifest: dict[str, Any]
    variables: Variables
    name: str  # as the user gave it

    @property
    def config(self) -> dict[str, Any]:
        return self.manifest["config"]

    def check_model(self, model: str) -> None:
        if (found := self.manifest["model"]) != model:
            raise InputError(f"{self.name} is a model of {found}. Give one of {model}.")

    def check_shapes(self, wanted: Variables) -> None:
        if fault := first_mismatch(self.variables, wanted):
            raise InputError(
                f"{self.name} does not fit its own config: {fault}. Export the run again."
            )


def chosen_dataset(data: str | Path | None, config: Mapping[str, Any]) -> str:
    """`data` or, if that is not given, the one in a run's `config`."""
    if not (data := data or config.get("data")):
        raise InputError(
            "Only a run knows its dataset. Pass --data DIR, from `motion-jax prepare`."
        )
    return str(data)


def _locate(source: str | Path) -> Path:
    path = SHIPPED_MODELS.get(str(source), locate(source))
    if not (path / MANIFEST).is_file() and not (path / _RUN_CONFIG).is_file():
        raise InputError(
            f"{source} is neither a bundle nor a training run. "
            f"Give the folder of one, or a shipped model: {', '.join(SHIPPED_MODELS)}."
        )
    return path


def model_name(source: str | Path) -> object:
    """The model, such as "humos", of anything that `load_trained` takes."""
    path = _locate(source)
    return read_json(path / (MANIFEST if (path / MANIFEST).is_file() else _RUN_CONFIG)).get("model")


def load_trained(source: str | Path) -> Bundle:
    """A bundle's folder, a shipped model such as "humos:small", or a run's best checkpoint."""
    path = _locate(source)
    if (path / MANIFEST).is_file():
        return _read_bundle(path, str(source))
    from motion_jax.training import checkpoints, metric_log, run  # Orbax is slow to import.

    config, record = run.read_run(path)
    step = checkpoints.chosen_step(path, "best")
    row = next((row for row in metric_log.read_metrics(path) if row["step"] == step), {})
    manifest = {
        "model": config.get("model", ""),
        "config": config,
        "body": record.get("body"),
        "encoders": record.get("encoders", {}),
        "training": {"step": step, **{key: record.get(key) for key in ("dataset", "subjects")}},
        "scores": {key: value for key, value in row.items() if key.startswith("val_")},
    }
    return Bundle(manifest, checkpoints.load_variables(path, "best"), str(source))


def _read_bundle(path: Path, source: str) -> Bundle:
    manifest = read_manifest(path / MANIFEST, FORMAT_VERSION, _LAYOUT)
    check_file(path / WEIGHTS, MAX_ARRAY_BYTES)
    with blaming(f"{path / WEIGHTS} is damaged", "Copy it again."):
        arrays = safetensors.numpy.load((path / WEIGHTS).read_bytes())
        variables = unflatten_dict(arrays, sep="/")
    for name, array in arrays.items():
        if not np.isfinite(array).all():
            raise InputError(f"{path / WEIGHTS}: {name} is not finite. Export the run again.")
    # A bundle names no files, so that loading one reads nothing else.
    return Bundle(manifest | {"config": _without_paths(manifest["config"])}, variables, source)


def _without_paths(config: Mapping[str, Any]) -> dict[str, Any]:
    return {key: "" if key in _PATH_KEYS else value for key, value in config.items()}


def check_destination(path: Path) -> None:
    check_replaceable(path, MANIFEST, (WEIGHTS, PROGRAM), "a bundle")


def write_bundle(bundle: Bundle, path: Path, program: bytes | None = None) -> None:
    """Writes all of it or nothing. It replaces an earlier bundle, and nothing else."""
    check_destination(path)
    versions = {"format_version": FORMAT_VERSION, "motion_jax": __version__}
    portable = _without_paths(bundle.manifest["config"])
    arrays = flatten_dict(bundle.variables, sep="/")
    weights = safetensors.numpy.save({k: np.asarray(v, order="C") for k, v in arrays.items()})
    with atomic_folder(path) as draft:
        write_json(draft / MANIFEST, versions | bundle.manifest | versions | {"config": portable})
        (draft / WEIGHTS).write_bytes(weights)
        if program is not None:
            (draft / PROGRAM).write_bytes(program)
