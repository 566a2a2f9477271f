"""Clips to a file, in the format that the suffix names."""

import dataclasses
import os
from pathlib import Path
from typing import TYPE_CHECKING

from motion_jax.body.layer import BodyModel
from motion_jax.body.loading import BodyLike, as_body
from motion_jax.body.motion import Motion
from motion_jax.files.arguments import as_path
from motion_jax.files.atomic import check_not_input
from motion_jax.files.errors import InputError
from motion_jax.files.extras import check_installed
from motion_jax.formats import humanml3d
from motion_jax.formats.amass import write_amass
from motion_jax.formats.bvh import AnimationLike, as_take
from motion_jax.formats.joints import write_npy
from motion_jax.formats.scenes.blender import find_blender
from motion_jax.formats.scenes.reading import is_scene
from motion_jax.geometry.takes import Take
from motion_jax.render.media import write_over_photo, write_picture, write_video
from motion_jax.render.web.page import write_page
from motion_jax.skeletons import cycles
from motion_jax.skeletons.animation_files import ANIMATION_SUFFIXES, open_animation
from motion_jax.skeletons.clips import ClipLike, ClipsLike, as_clip, as_clips
from motion_jax.skeletons.joints.fitting import to_joints
from motion_jax.skeletons.playback import AuthoredLoop, Playback
from motion_jax.skeletons.rigs.placing import put_on_rig
from motion_jax.skeletons.rigs.rig import Rig, read_rig
from motion_jax.skeletons.writing import write_on_body, write_on_rig

if TYPE_CHECKING:
    from motion_jax.move_in_2d.generation import Generated

_SKELETON_SUFFIXES = (".bvh", ".glb", ".gltf", ".vrm", ".fbx")
_VIEWS = {".html": write_page, ".mp4": write_video, ".gif": write_video, ".png": write_picture}


SUFFIXES = (".npz", ".npy", *_SKELETON_SUFFIXES, *_VIEWS)


def check_output(
    path: Path,
    rig: Rig | str | Path | None = None,
    features: bool = False,
    playback: Playback | None = None,
) -> None:
    """Refuses what cannot be written, so that a command can do so before it does any work."""
    suffix, own = path.suffix.lower(), rig_suffix(rig)
    if suffix not in SUFFIXES:
        raise InputError(f"{path}: the name must end in one of {', '.join(SUFFIXES)}.")
    if own == ".bvh" != suffix:
        raise InputError(
            f"{path}: a BVH rig is a skeleton with no mesh, so the name must end in .bvh."
        )
    if (own or (playback and playback.root_motion)) and suffix not in _SKELETON_SUFFIXES:
        flag, kinds = "--rig" if own else "--root-motion", ", ".join(_SKELETON_SUFFIXES)
        raise InputError(f"{path}: with {flag}, the name must end in one of {kinds}.")
    if suffix == ".vrm" != own:
        raise InputError(f"{path}: only a --rig that is a .vrm makes one. End the name in .glb.")
    if suffix == ".fbx":
        find_blender(path)
    if features and path.suffix.lower() != ".npy":
        raise InputError(
            f"{path}: HumanML3D's features and skeleton need a name that ends in .npy."
        )
    if suffix == ".mp4":
        check_installed("av", path)


def rig_suffix(rig: Rig | str | Path | None) -> str | None:
    """That of the format which keeps all of the rig."""
    if rig is None:
        return None
    path = rig.path if isinstance(rig, Rig) else as_path(rig, "rig")
    if isinstance(rig, Rig) and rig.skinned:
        path = rig.skinned.gltf.path
    return path.suffix.lower() if path and is_scene(path) else ".bvh"


def write_motion(
    motion: ClipLike,
    path: str | Path,
    body: BodyLike | None = None,
    rig: Rig | str | Path | None = None,
    source: AnimationLike | None = None,
    features: bool = False,
    smpl_joints: bool = False,
    fps: float | None = None,
    *,
    loop: bool = False,
    in_place: bool = False,
    root_motion: bool = False,
) -> None:
    """Writes a clip as `.npz`, `.npy`, `.bvh`, `.glb`, `.gltf`, `.fbx`, a page, video or picture.

    Each argument may be a path, and `body` defaults to `load_body()`. With a `rig`, the file is
    that character with one more animation. It takes the joints that the body lacks from `source`,
    the animation that the clip came from, which defaults to `motion` if that is the path of one.

    `loop` cuts the clip to a cycle whose last frame repeats its first. `in_place` drops its travel
    along the floor, and `root_motion` moves that from the hips to a root bone.

    A `.npy` holds the joints (T, 22, 3) in metres with Y up, or with `features` HumanML3D's
    (T - 1, 263). `smpl_joints` first moves the clip to HumanML3D's skeleton, which that dataset's
    evaluators know. `fps` resamples the clip. A `.npy` has no rate, so there it defaults to 20.

    The file appears whole or not at all. A clip with a NaN is refused, and so is a `path` that
    would replace the rig or another input.
    """
    path = as_path(path, "path")
    playback = Playback(loop, in_place, root_motion)
    check_output(path, rig, features or smpl_joints, playback)
    check_not_input(path, motion, body, rig.path if isinstance(rig, Rig) else rig, source)
    if source is None and isinstance(motion, str | Path):
        source = motion if Path(motion).suffix.lower() in ANIMATION_SUFFIXES else None
    body = as_body(body)
    motion = as_clip(motion, body)
    take: Take | None = None
    if rig is not None:
        rig = rig if isinstance(rig, Rig) else read_rig(rig)
        if isinstance(source, str | os.PathLike):
            take, _ = open_animation(as_path(source, "source"))
        elif source is not None:
            take = as_take(source, "source")
    writer = Writer(body, rig, playback, features, smpl_joints)
    writer.write(at_written_rate(motion, path, fps), path, take)


def at_written_rate(motion: Motion, path: Path, fps: float | None = None) -> Motion:
    """A `.npy` stores no rate, so unless one is given it gets the one that its readers assume."""
    if fps is None:
        fps = humanml3d.FPS if path.suffix.lower() == ".npy" else motion.fps
    return motion.resampled(fps)


@dataclasses.dataclass(frozen=True, eq=False)
class Writer:
    """The arguments of `write_motion`, once they are read and checked."""

    body: BodyModel
    rig: Rig | None
    playback: Playback
    features: bool = False
    smpl_joints: bool = False

    def write(
        self, motion: Motion, path: Path, source: Take | None = None, first: float = 0
    ) -> int:
        """`motion` began at the frame `first` of `source`. Returns the number of frames written."""
        body, playback, suffix = self.body, self.playback, path.suffix.lower()
        is_skinned = self.rig is not None and self.rig.skinned is not None
        if (playback.loop or is_skinned) and cycles.is_cycle(motion, body):
            motion = cycles.closed(motion, body)
            if not playback.loop:
                playback = AuthoredLoop(True, playback.in_place, playback.root_motion)
        elif playback.loop:
            frames = cycles.find_cycle(motion, body)
            first += frames.start * (source.fps / motion.fps if source else 0)
            motion = cycles.at_origin(cycles.closed(motion[frames], body), body)
        if self.rig is not None:
            placed = put_on_rig(motion, body, self.rig, playback, source, first)
            write_on_rig(placed, self.rig, path, playback)
        elif suffix in _SKELETON_SUFFIXES:
            write_on_body(motion, body, path, playback)
        elif suffix == ".npz":
            write_amass(playback.on_the_spot(motion, body), path)
        elif suffix == ".npy":
            joints = to_joints(playback.on_the_spot(motion, body), body, self.smpl_joints)
            write_npy(humanml3d.to_features(joints) if self.features else joints, path)
        else:
            write_clips({path.stem: playback.on_the_spot(motion, body)}, path, body)
        return len(motion)


def write_generated(
    made: "Generated",
    path: str | Path,
    rig: Rig | str | Path | None = None,
    features: bool = False,
    smpl_joints: bool = False,
    *,
    loop: bool = False,
    in_place: bool = False,
    root_motion: bool = False,
) -> None:
    """Writes the result of `generate` as `write_motion` writes a clip, by the suffix.

    A `.png`, `.mp4` or `.gif` shows the person in the photo, and an `.npz` carries its camera.
    A clip that loops or stays in place no longer fits the photo, and is written without it.
    """
    from motion_jax.move_in_2d.scene.checking import checked_generated  # It imports the model.

    made, path = checked_generated(made), as_path(path, "path")
    playback = Playback(loop, in_place, root_motion)
    check_output(path, rig, features or smpl_joints, playback)
    if not playback and path.suffix.lower() in (".png", ".mp4", ".gif"):
        write_over_photo(made.motion, made.body, made.camera, made.photo, path)
    elif not playback and path.suffix.lower() == ".npz":
        write_amass(made.motion, path, made.camera)
    else:
        write_motion(
            made.motion, path, made.body, rig, None, features, smpl_joints, **vars(playback)
        )


def write_clips(clips: ClipsLike, path: str | Path, body: BodyLike | None = None) -> None:
    """Shows clips side by side, at one scale, in an `.html`, `.mp4`, `.gif` or `.png`.

    `clips` is one clip, a list, or a dict of titled clips. Clips and the body may be paths, and
    `body` defaults to `load_body()`.
    """
    path = as_path(path, "path")
    if path.suffix.lower() not in _VIEWS:
        raise InputError(f"{path}: the name must end in one of {', '.join(_VIEWS)}.")
    body = as_body(body)
    _VIEWS[path.suffix.lower()](as_clips(clips, body), body, path)
