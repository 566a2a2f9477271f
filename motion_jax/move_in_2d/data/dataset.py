"""The dataset that videos and captioned takes all become: clips, and the scenes that show them.

A clip is stored once, in a level world. Each of its shots names a scene, a range of frames and the
camera's place in that world, which together give the motion in camera space.
"""

import dataclasses
import io
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from PIL import Image
from tqdm.auto import tqdm

from motion_jax.body.layer import BodyModel
from motion_jax.body.loading import describe
from motion_jax.body.motion import Motion
from motion_jax.data import store
from motion_jax.data.store import Example
from motion_jax.data.takes import Content
from motion_jax.geometry.camera import Camera, centred_camera
from motion_jax.move_in_2d.config import MoveIn2dConfig
from motion_jax.move_in_2d.data.batches import Shots
from motion_jax.move_in_2d.data.statistics import statistics_of
from motion_jax.move_in_2d.encoders.conditioning import Encoders
from motion_jax.move_in_2d.floor import masks
from motion_jax.move_in_2d.scene.pictures import WIDTH, Scene, focal_length
from motion_jax.skeletons.tracking.mean_body import mean_motion

KIND = "move_in_2d"
SMPL_JOINTS = 24  # The body's 22, and the two hands.
_LARGE_MOTION = 200 / 640  # of the picture's width
_SCENES_AT_ONCE, _CAPTIONS_AT_ONCE = 4, 64

ENCODERS_LAYOUT = {
    **dict.fromkeys(("text", "scene"), str),
    **dict.fromkeys(("rows", "columns", "text_width", "scene_width", "detail"), int),
    "field_of_view": float | int,
    "has_scenes?": bool,
    "has_floors?": bool,
}
_SHOT_FIELDS = {
    "scene": (np.int32, (None,)),
    "start": (np.int32, (None,)),
    "stop": (np.int32, (None,)),
    "rotation": (np.float32, (None, 3, 3)),
    "position": (np.float32, (None, 3)),
    "is_fixed": (np.bool_, (None,)),
    "is_large": (np.bool_, (None,)),
}


class Shot(NamedTuple):
    scene: int
    start: int
    stop: int
    rotation: np.ndarray  # of the camera, as in `Camera`
    position: np.ndarray
    is_fixed: bool  # The camera does not move.
    is_large: bool  # The person moves far across the picture.


@dataclasses.dataclass(frozen=True, eq=False)
class Clip:
    name: str
    subject: str
    action: str
    captions: Sequence[str]
    poses: np.ndarray  # (T, 24, 3), local axis-angle
    pelvis: np.ndarray  # (T, 3) of the mean neutral body, Z-up, with the floor at z = 0
    shots: list[Shot] = dataclasses.field(default_factory=list)
    emphasis: float = 1.0  # multiplies its number of shots


class Contents(NamedTuple):
    clips: Mapping[str, Sequence[Example]]  # by split
    scenes: Sequence[Example]
    notes: dict[str, Any]
    dataset: store.Dataset | None = None  # The sample has none.


def has_scenes(manifest: Mapping[str, Any]) -> bool:
    """Of a dataset or a model. Without them, all that it has seen is the usual backdrop."""
    return manifest["encoders"].get("has_scenes") is not False


def is_large_motion(pelvis: np.ndarray, camera: Camera) -> bool:
    pixels = camera.project(pelvis[:: len(pelvis) // 256 + 1])
    return bool(
        np.linalg.norm(pixels - pixels[:, None], axis=-1).max() > _LARGE_MOTION * camera.width
    )


def encode_scenes(scenes: Sequence[Scene], encoders: Encoders) -> list[Example]:
    rows: list[Example] = []
    for group in _groups(scenes, _SCENES_AT_ONCE):
        features = encoders.scene([scene.canvas for scene in group]).astype(np.float16)
        for scene, own in zip(group, features, strict=True):
            scene.canvas.save(jpeg := io.BytesIO(), "JPEG", quality=90)
            picture = np.frombuffer(jpeg.getvalue(), np.uint8)
            rows.append({"jpeg": picture, "size": scene.size.astype(np.float32), "features": own})
    return rows


def with_scenes_encoded(encoders: Encoders, content: Content) -> Content:
    """For a `Job`, whose workers have no accelerator and leave their "pictures" as they are."""
    scenes = encode_scenes(content.pop("pictures", []), encoders)
    return content | {"scenes": scenes}


def stored_picture(scene: Example) -> Image.Image:
    """The part of a stored scene's canvas that holds the picture."""
    canvas = Image.open(io.BytesIO(scene["jpeg"].tobytes()), formats=["JPEG"])
    size = scene["size"].round().astype(int)
    corner = (canvas.size - size) // 2
    return canvas.crop((*corner, *(corner + size)))


def shots_in(
    clip: Example, data: Contents, body: BodyModel
) -> Iterator[tuple[Motion, Camera, Example]]:
    """For each shot of a clip: its frames, its camera in the canvas's pixels, and its scene."""
    whole = mean_motion(clip["poses"], clip["pelvis"], data.notes["fps"], body)
    focal = focal_length(data.notes["encoders"]["field_of_view"])
    for shot, scene in enumerate(data.scenes[number] for number in clip["scene"]):
        own = float(scene["focal"][0]) if "focal" in scene else focal
        camera = centred_camera(clip["rotation"][shot], clip["position"][shot], own, scene["size"])
        yield whole[clip["start"][shot] : clip["stop"][shot]], camera, scene


def to_example(clip: Clip) -> Example:
    """All of a stored clip but its "text". It needs a shot."""
    shots = zip(_SHOT_FIELDS.items(), zip(*clip.shots, strict=True), strict=True)
    return {
        **{key: getattr(clip, key) for key in ("name", "subject", "action")},
        "captions": "\n".join(clip.captions),
        "poses": clip.poses.astype(np.float32),
        "pelvis": clip.pelvis.astype(np.float32),
        **{key: np.array(column, dtype) for (key, (dtype, _)), column in shots},
    }


def summary_of(example: Example) -> dict[str, Any]:
    counts = {"shots": len(example["scene"]), "frames": len(example["poses"])}
    return counts | {key: example[key] for key in ("subject", "action", "captions")}


def encode_captions(captions: Iterable[str], encoders: Encoders) -> dict[str, np.ndarray]:
    ordered, text = sorted(set(captions), key=lambda caption: (len(caption), caption)), {}
    for group in _groups(tqdm(ordered, "Encoding", unit="caption", delay=5), _CAPTIONS_AT_ONCE):
        for caption, row in zip(group, encoders.text(group).astype(np.float16), strict=True):
            text[caption] = row
    return text


def with_text(text: Mapping[str, np.ndarray], example: Example) -> Example:
    rows = [text[caption] for caption in example["captions"].split("\n")]
    return {**example, "text": np.stack(rows)}


def make_notes(
    summaries: Mapping[str, Sequence[Mapping[str, Any]]],
    text: Mapping[str, np.ndarray],
    scene: Example,
    encoders: Encoders,
    field_of_view: float,
    detail: int,
) -> dict[str, Any]:
    """For the manifest, from each split's summaries. `detail` is a picture's, in columns."""
    splits = summaries.items()
    return {
        "encoders": encoders.names
        | {
            "text_width": len(next(iter(text.values()))),
            "scene_width": scene["features"].shape[-1],
            "field_of_view": field_of_view,
            "detail": min(detail, WIDTH),
        },
        "subjects": {s: sorted({clip["subject"] for clip in own}) for s, own in splits},
        "actions": sorted({clip["action"] for _, own in splits for clip in own} - {""}),
        "shots": {s: sum(clip["shots"] for clip in own) for s, own in splits},
        "frames": {s: sum(clip["frames"] for clip in own) for s, own in splits},
    }


def make_draft(
    clips: Mapping[str, Iterable[Example]],
    scenes: Iterable[Example],
    notes: dict[str, Any],
    body: BodyModel,
    config: MoveIn2dConfig,
) -> store.Draft:
    sizes = notes["encoders"]
    clip_fields: store.Fields = {
        **dict.fromkeys(("name", "subject", "action", "captions"), str),
        "text": (np.float16, (None, sizes["text_width"])),
        "poses": (np.float32, (None, SMPL_JOINTS, 3)),
        "pelvis": (np.float32, (None, 3)),
        **_SHOT_FIELDS,
    }
    scene_fields: store.Fields = {
        "jpeg": (np.uint8, (None,)),
        "size": (np.float32, (2,)),
        "features": (np.float16, (sizes["rows"], sizes["columns"], sizes["scene_width"])),
    }
    if notes.get("has_floors"):
        floors = {"floor": (np.bool_, masks.SIZE[::-1]), "focal": (np.float32, (1,))}
        scene_fields = {**scene_fields, **floors}

    def statistics(dataset: store.Dataset) -> store.Statistics:
        train, plain = dataset.table("train"), dataclasses.replace(config, extra_conditions={})
        return statistics_of(Shots(train, dataset.shared_table(), body, plain), train)

    notes = {"fps": config.fps, **notes, "body": describe(body)}
    return store.Draft(KIND, clip_fields, clips, notes, (scene_fields, scenes), statistics)


def _groups(items: Any, size: int) -> Iterator[list]:
    remaining = iter(items)
    while group := list(itertools.islice(remaining, size)):
        yield group
