"""Datasets as TFDS directories in ArrayRecord format, written and read without TensorFlow."""

import contextlib
import dataclasses
import fcntl
import hashlib
import io
import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from motion_jax.files.atomic import atomic_folder, check_replaceable, write_json
from motion_jax.files.errors import InputError, blaming
from motion_jax.files.locations import cache_folder, copy_folder, is_cloud, locate
from motion_jax.files.manifests import check_layout, read_json, read_manifest
from motion_jax.version import __version__

FORMAT_VERSION = 1
MANIFEST = "motion_jax.json"
_SHARED = "shared"
_LAYOUT = {"kind": str, "fingerprint": str, "fields_hash": str, "examples": {str: int}}
_FEATURE_CLASSES = {
    f"tensorflow_datasets.core.features.{name}"
    for name in ("features_dict.FeaturesDict", "tensor_feature.Tensor", "text_feature.Text")
}
SAMPLE = "sample"  # As a config's `data`, it names the bundled take.

Example = dict[str, Any]
# Per field, `str`, or an array's (dtype, shape). None in a shape is a length that varies.
Fields = Mapping[str, type[str] | tuple[type[np.generic], tuple[int | None, ...]]]


@dataclasses.dataclass(frozen=True)
class Dataset:
    path: Path
    manifest: dict[str, Any]

    def read(self, split: str) -> list[Example]:
        """A whole split, decoded into memory: decoding per batch would starve an accelerator."""
        return self._read(self.path, split) if self.manifest["examples"].get(split) else []

    def read_shared(self) -> list[Example]:
        """The rows that examples refer to by number, if the dataset was written with any."""
        return self._read(self.path / _SHARED, _SHARED)

    def _read(self, folder: Path, split: str) -> list[Example]:
        import tensorflow_datasets as tfds

        _check_features(folder / "features.json")
        if _fields_hash(self.path) != self.manifest["fields_hash"]:
            raise InputError(f"{self.path} is damaged: its fields have changed. Prepare it again.")
        with blaming(f"{self.path} is damaged", "Prepare it again."):
            records = list(tfds.builder_from_directory(folder).as_data_source(split=split))
        return [
            {key: value.decode() if isinstance(value, bytes) else value for key, value in r.items()}
            for r in records
        ]


def _check_features(path: Path) -> None:
    """TFDS imports any module that this file names as a feature's class."""
    for text in re.findall(r'"((?:[^"\\]|\\.)*+)"', json.dumps(read_json(path))):
        if text not in _FEATURE_CLASSES and not re.fullmatch(r"-?\w*", text):
            raise InputError(f"{path} names '{text[:80]}', which was not run. Prepare it again.")


def _fields_hash(path: Path) -> str:
    """Of each table's names, types and shapes. TFDS decodes records by them, right or wrong."""
    files = (folder / "features.json" for folder in (path, path / _SHARED) if folder.is_dir())
    text = json.dumps([read_json(file) for file in files], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def open_dataset(path: str | Path, kind: str, layout: dict[str, Any] | None = None) -> Dataset:
    """`layout` is that of the notes which this kind keeps in its manifest."""
    if not path:
        raise InputError(
            "The config has no data. Pass --config.data=DIR, from `motion-jax prepare`."
        )
    path = locate(path)
    if not (path / MANIFEST).is_file():
        raise InputError(f"{path} is no prepared dataset. Make one with `motion-jax prepare`.")
    manifest = read_manifest(path / MANIFEST, FORMAT_VERSION, _LAYOUT)
    if manifest["kind"] != kind:
        raise InputError(f"{path} holds {manifest['kind']} data, and this model needs {kind}.")
    check_layout(manifest, layout or {}, path / MANIFEST)
    return Dataset(_local_copy(path, manifest) if is_cloud(path) else path, manifest)


def _local_copy(path: Path, manifest: Mapping[str, Any]) -> Path:
    """TFDS reads from the cloud only through TensorFlow. The copy also serves later launches."""
    name = hashlib.sha256(json.dumps(manifest).encode()).hexdigest()[:16]
    copy = cache_folder() / "datasets" / name
    copy.parent.mkdir(parents=True, exist_ok=True)
    with copy.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Several processes may share this disk.
        if not copy.exists():
            with atomic_folder(copy) as draft:
                copy_folder(path, draft)
    return copy


def check_destination(path: Path) -> None:
    """A dataset replaces an earlier dataset, and nothing else."""
    ours = ("dataset_info.json", "features.json", "*.array_record-*", _SHARED)
    check_replaceable(path, MANIFEST, ours, "a dataset")


def fingerprint(splits: Mapping[str, Sequence[Example]]) -> str:
    """A hash of the content, which stays the same when a dataset is moved or prepared again."""
    digest = hashlib.sha256()
    for split, examples in sorted(splits.items()):
        for example in examples:
            for key, value in sorted(example.items()):
                digest.update(json.dumps([split, key]).encode() + np.asarray(value).tobytes())
    return digest.hexdigest()[:16]


def write_dataset(
    path: Path,
    kind: str,
    fields: Fields,
    splits: Mapping[str, Sequence[Example]],
    notes: Mapping[str, Any],
    shared: tuple[Fields, Sequence[Example]] | None = None,
) -> Dataset:
    """Writes all of it or nothing. `notes` go into the manifest.

    `shared` is a second table, for what many examples have in common.
    """
    check_destination(path := locate(path))
    table = {_SHARED: shared[1]} if shared else {}
    manifest = {
        "format_version": FORMAT_VERSION,
        "kind": kind,
        "motion_jax": __version__,
        "fingerprint": fingerprint({**splits, **table}),
        "examples": {split: len(examples) for split, examples in splits.items()},
        **notes,
    }
    with atomic_folder(path) as draft:
        _build(draft.parent / "tfds", kind, fields, splits).rename(draft)
        if shared:
            _build(draft.parent / _SHARED, kind, shared[0], table).rename(draft / _SHARED)
        manifest["fields_hash"] = _fields_hash(draft)
        write_json(draft / MANIFEST, manifest)
    return Dataset(path, manifest)


def _build(root: Path, kind: str, fields: Fields, splits: Mapping[str, Sequence[Example]]) -> Path:
    import tensorflow_datasets as tfds
    from tensorflow_datasets.core import shuffle

    features = {
        key: tfds.features.Tensor(dtype=field[0], shape=field[1], encoding="bytes")
        if isinstance(field, tuple)
        else tfds.features.Text()
        for key, field in fields.items()
    }

    with tfds.core.registered.skip_registration():

        class Builder(tfds.core.GeneratorBasedBuilder):
            name = kind
            code_path = None  # Else TFDS looks beside this file for download checksums.
            VERSION = tfds.core.Version(f"{FORMAT_VERSION}.0.0")

            def _info(self) -> Any:
                return tfds.core.DatasetInfo(
                    builder=self,
                    features=tfds.features.FeaturesDict(features),
                    disable_shuffling=True,
                )

            def _split_generators(self, dl_manager: Any) -> dict[str, Any]:
                return {s: self._generate_examples(rows) for s, rows in splits.items() if rows}

            def _generate_examples(self, examples: Sequence[Example]) -> Iterator[Any]:
                yield from enumerate(examples)

    builder = Builder(data_dir=root, file_format="array_record")
    tfds.disable_progress_bar()
    with (
        contextlib.redirect_stdout(io.StringIO()),  # TFDS announces a download that is none.
        # Past 1 GB it would put examples aside on disk, and that it does through TensorFlow.
        tfds.core.utils.temporary_assignment(shuffle, "MAX_MEM_BUFFER_SIZE", math.inf),
    ):
        builder.download_and_prepare(
            download_config=tfds.download.DownloadConfig(try_download_gcs=False)
        )
    return Path(builder.data_dir)
