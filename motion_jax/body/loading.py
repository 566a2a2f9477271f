"""Body models from files: the bundled open body, and SMPL, SMPL-H and SMPL-X as downloaded."""

import functools
import hashlib
import os
import re
from pathlib import Path

import numpy as np

from motion_jax.assets import OPEN_BODY
from motion_jax.body.joints import GENDERS, NUM_JOINTS, PARENTS
from motion_jax.body.layer import POSE_FEATURES, BodyModel
from motion_jax.files.arguments import as_path, as_whole, shown
from motion_jax.files.errors import InputError, warn
from motion_jax.files.folders import find_files, unpacked
from motion_jax.files.npz import read_npz
from motion_jax.files.pickles import read_pickle

OPEN = "open"
DEFAULT_BETAS = 16  # As many as AMASS stores.

_KEYS = ("v_template", "shapedirs", "posedirs", "J_regressor", "weights", "kintree_table", "f")
_READERS = {".npz": read_npz, ".pkl": read_pickle}
_SMPL_VERTICES = 6890

Arrays = dict[str, np.ndarray]
BodyLike = BodyModel | str | Path


def load_body(path: str | Path | None = None, num_betas: int | None = None) -> BodyModel:
    """The `BodyModel` in one `.npz` or `.pkl` file, or in a folder or archive with one per gender.

    Without a path it is `$MOTION_JAX_BODY`, or else the open body, which "open" also names.
    Without `num_betas` it keeps the file's shape coefficients, up to 16.
    """
    if path is None or path == "":
        path = os.environ.get("MOTION_JAX_BODY") or OPEN
    num_betas = None if num_betas is None else as_whole(num_betas, "num_betas")
    if path == OPEN:
        return _open_body(num_betas)
    with unpacked(as_path(path, "path")) as root:
        by_gender = _read_genders(root)
    model = _stack(by_gender, num_betas, path)
    return model.replace(name=_name(model, joints=_joint_count(next(iter(by_gender.values())))))


def as_body(body: BodyLike | None, name: str = "body") -> BodyModel:
    """A public function's `body`: a model, its path, or None for the default."""
    if isinstance(body, BodyModel):
        return body
    if not isinstance(body, str | os.PathLike | None):
        raise InputError(
            f"{name} must be a BodyModel, the path of one, or 'open', not {shown(body)}."
        )
    return load_body(body)


def fingerprints(body: BodyModel) -> dict[str, str]:
    """Per gender, a hash of what gives the first ten betas their meaning."""
    return {
        gender: _digest(body.template[slot], body.shape_directions[slot, :10])
        for slot, gender in enumerate(body.genders)
    }


def share_betas(a: str, b: str) -> bool:
    """Whether betas mean the same on two named bodies. SMPL and SMPL-H share a shape space."""
    return a == b or {a, b} == {"smpl", "smplh"}


def check_same_body(body: BodyModel, record: object, owner: object) -> None:
    """Refuses a model other than the one that `describe` recorded for a dataset or a run."""
    if not (
        isinstance(record, dict)
        and "name" in record
        and isinstance(record.get("fingerprints"), dict)
    ):
        raise InputError(f"{owner} has no usable 'body' in its record. Restore or make it again.")
    ours, theirs = fingerprints(body), record["fingerprints"]
    if body.name != record["name"] or any(ours[g] != theirs[g] for g in ours.keys() & theirs):
        found = "other files of it" if body.name == record["name"] else f"the {body.name} body"
        cure = "--body open" if record["name"] == OPEN else "--body with the files it was made with"
        raise InputError(f"{owner} belongs to the {record['name']} body, not {found}. Pass {cure}.")


def describe(body: BodyModel) -> dict:
    return {"name": body.name, "fingerprints": fingerprints(body)}


@functools.cache
def _open_body(num_betas: int | None) -> BodyModel:
    """Its pose blend shapes are zeros, and unpacking them would take longer than all the rest."""
    keys = set(_KEYS) - {"posedirs"}
    files = {gender: read_npz(OPEN_BODY / f"open_{gender}.npz", keys) for gender in GENDERS}
    return _stack(files, num_betas, "The open body").replace(name=OPEN)


def _digest(*arrays: np.ndarray) -> str:
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()[:12]


def _name(body: BodyModel, joints: int) -> str:
    if joints in (52, 55):
        return "smplh" if joints == 52 else "smplx"
    if body.template.shape[1] == _SMPL_VERTICES:
        return "smpl"
    open_body = _open_body(min(body.num_betas, DEFAULT_BETAS))
    if fingerprints(body).items() <= fingerprints(open_body).items():
        return OPEN
    return f"custom-{_digest(body.faces)}"


def _gender_in_path(path: Path) -> str | None:
    """Files do not state their gender. The name does, or for `male/model.npz` the folder."""
    for name in (path.stem.lower(), path.absolute().parent.name.lower()):
        for gender in GENDERS:  # "female" is tried before the "male" that it contains.
            if gender in name or re.match(f"basicmodel_{gender[0]}_", name):
                return gender
    return None


def _read_genders(root: Path) -> dict[str, Arrays]:
    files = find_files(root, _READERS)
    if len(files) == 1 and _gender_in_path(files[0]) is None:
        arrays = _read(files[0])
        warn(f"{files[0]}: the path names no gender, so this one body stands for all three.")
        return dict.fromkeys(GENDERS, arrays)
    by_gender = {}
    for gender in GENDERS:
        matches = [file for file in files if _gender_in_path(file) == gender]
        if len({match.with_suffix("") for match in matches}) > 1:
            raise InputError(
                f"{root} has several {gender} bodies, such as {matches[0]} and {matches[-1]}. "
                "Give one file, or a folder with one file per gender."
            )
        if matches:  # SMPL-X comes as both .npz and .pkl.
            by_gender[gender] = _read(matches[0])
    if not by_gender:
        raise InputError(
            f"{root} has no .npz or .pkl file with female, male or neutral in its path. "
            "Give the folder of an SMPL, SMPL-H or SMPL-X download."
        )
    return by_gender


def _joint_count(arrays: Arrays) -> int:
    return arrays["kintree_table"].shape[-1]


def _read(path: Path) -> Arrays:
    cure = "Give an SMPL, SMPL-H or SMPL-X model file."
    if path.suffix.lower() not in _READERS:
        raise InputError(f"{path} is neither .npz nor .pkl. {cure}")
    arrays = _READERS[path.suffix.lower()](path, _KEYS)
    for key in _KEYS:
        array = arrays.get(key)
        if array is None or array.dtype.kind not in "iuf" or array.ndim < 2 or not array.size:
            raise InputError(f"{path} has no array of numbers named '{key}'. {cure}")
        if not np.isfinite(array).all():
            raise InputError(f"{path}: '{key}' has a NaN or an infinity. Download it again.")
    vertices, joints = len(arrays["v_template"]), _joint_count(arrays)
    shapes = {
        "v_template": (vertices, 3),
        "shapedirs": (vertices, 3, arrays["shapedirs"].shape[-1]),
        "posedirs": (vertices, 3, 9 * (joints - 1)),
        "J_regressor": (joints, vertices),
        "weights": (vertices, joints),
        "kintree_table": (2, joints),
        "f": (len(arrays["f"]), 3),
    }
    for key, shape in shapes.items():
        if arrays[key].shape != shape:
            raise InputError(f"{path}: '{key}' is {arrays[key].shape}, not {shape}. {cure}")
    parents = arrays["kintree_table"][0].astype(np.int64)[1:]
    is_tree = ((parents >= 0) & (parents <= np.arange(joints - 1))).all()
    if not is_tree or tuple(parents[: NUM_JOINTS - 1]) != PARENTS[1:]:
        raise InputError(f"{path}: 'kintree_table' does not begin with SMPL's 22 joints. {cure}")
    if arrays["f"].min() < 0 or arrays["f"].max() >= vertices:
        raise InputError(f"{path}: 'f' names a vertex that does not exist. {cure}")
    if joints == 55 and _is_smplx_1(path, arrays):
        warn(
            "The body's files look like SMPL-X v1.0 or v1.1. AMASS's SMPL-X takes were fitted to "
            "the locked-head model, and their betas give other shapes on this one. For AMASS, "
            "give --body the download 'SMPL-X with removed head bun'."
        )
    return arrays


def _is_smplx_1(path: Path, arrays: Arrays) -> bool:
    """No array states the version, but v1.0's size and the downloads' own names show it."""
    if arrays["shapedirs"].shape[-1] == 20:
        return True
    names = re.findall(r"locked.?head|smplx_v1_[01]", str(path.absolute()).lower())
    return names[-1].startswith("smplx") if names else path.with_name("smplx_npz.zip").exists()


def _stack(by_gender: dict[str, Arrays], num_betas: int | None, source: object) -> BodyModel:
    files = list(by_gender.values())
    if len({file["weights"].shape for file in files}) > 1:
        raise InputError(f"{source} mixes body models. Give a folder that holds only one.")
    available = min(_shape_columns(file) for file in files)
    count = min(available, DEFAULT_BETAS) if num_betas is None else num_betas
    if not 0 < count <= available:
        raise InputError(f"{source} has {available} shape coefficients, so {count} cannot be had.")
    tables = [_tables(file, count) for file in files]
    stacked = {
        key: np.array([table[key] for table in tables], np.float32)
        for key in tables[0]
        if key != "pose_directions" or any(table[key].any() for table in tables)
    }
    return BodyModel(
        pose_directions=stacked.pop("pose_directions", None),
        **stacked,
        faces=files[0]["f"].astype(np.int32),
        name="",
        genders=tuple(by_gender),
    )


def _shape_columns(arrays: Arrays) -> int:
    columns: int = arrays["shapedirs"].shape[-1]
    if _joint_count(arrays) == 55:  # SMPL-X keeps facial expressions in its last columns.
        return {20: 10, 400: 300}.get(columns, columns)
    return columns


def _tables(arrays: Arrays, num_betas: int) -> Arrays:
    regressor = arrays["J_regressor"][:NUM_JOINTS].astype(np.float64)
    directions = arrays["shapedirs"][..., :num_betas].transpose(2, 0, 1)
    # A joint at rest moves with its parent, so handing its weights up the tree is exact.
    weights = arrays["weights"].T.astype(np.float64)
    for joint in range(len(weights) - 1, NUM_JOINTS - 1, -1):
        weights[int(arrays["kintree_table"][0, joint])] += weights[joint]
    correctives = arrays.get("posedirs", np.zeros((0, 3, 0)))
    return {
        "template": arrays["v_template"],
        "shape_directions": directions,
        "joint_template": regressor @ arrays["v_template"],
        "joint_directions": regressor @ directions,
        "pose_directions": correctives[..., :POSE_FEATURES].transpose(2, 1, 0),
        "weights": weights[:NUM_JOINTS],
    }
