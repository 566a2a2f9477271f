"""Where each clip is written, so that no input and no other result is lost."""

import collections
from collections.abc import Collection
from pathlib import Path

from motion_jax.body.layer import BodyModel
from motion_jax.body.loading import OPEN
from motion_jax.body.motion import Motion
from motion_jax.clip_files.finding import OUTPUT_MARK, find_clips, name_key
from motion_jax.clip_files.reading import ClipReader
from motion_jax.files.arguments import as_path, check_choice
from motion_jax.files.atomic import check_not_input
from motion_jax.files.errors import InputError, warn
from motion_jax.files.folders import find_files
from motion_jax.files.notices import say
from motion_jax.formats import humanml3d
from motion_jax.formats.scenes.reading import SCENE_SUFFIXES, is_our_export
from motion_jax.outputs import SUFFIXES, Writer, at_written_rate, check_output, rig_suffix
from motion_jax.skeletons.animation_files import ANIMATION_SUFFIXES, open_animation
from motion_jax.skeletons.clips import MOTION_SUFFIXES
from motion_jax.skeletons.playback import Playback
from motion_jax.skeletons.rigs.rig import Rig, read_rig

_FORMATS = tuple(suffix.removeprefix(".") for suffix in SUFFIXES)


class Destination:
    """The file `out`, or the folder `out`, which mirrors the tree at `given`.

    Attributes:
        clips: The files to read, as from `find_clips`.
    """

    def __init__(
        self,
        given: Path,
        out: str | Path,
        format: str | None,
        rig: Rig | str | Path | None,
        features: bool,
        smpl_joints: bool,
        playback: Playback,
        animation: str | None,
        *other_inputs: object,
    ) -> None:
        out = as_path(out, "out")
        if format is not None:
            format = format.lower().removeprefix(".") if isinstance(format, str) else format
            check_choice(format, _FORMATS, "format")
        needs_npy = features or smpl_joints
        suffix = f".{format}" if format else rig_suffix(rig) or (".npy" if needs_npy else ".npz")
        is_folder = _is_folder(given, out, format)
        check_output(out / f"*{suffix}" if is_folder else out, rig, needs_npy, playback)
        check_not_input(out, *other_inputs)
        self._rig = rig if isinstance(rig, Rig | None) else read_rig(rig)
        self._layout, self._has_remarked = (features, smpl_joints), False
        self._playback = playback
        self._mark = _mark_for(given, out, suffix) if given.is_dir() else None
        self.clips = find_clips(given, animation, self._rig.path if self._rig else None)
        self._paths = (
            _mirrored(self.clips.values(), given, out, suffix) if is_folder else {given: out}
        )
        # Files that must not be replaced, by what they are under any name, with the reason.
        inputs = [*self.clips.values(), *filter(None, [self._rig.path if self._rig else None])]
        self._kept = {_identity(path): "also an input" for path in inputs if path.exists()}
        if given.is_dir() and suffix in SCENE_SUFFIXES:  # Characters are passed over, not replaced.
            inside = (
                p for p in self._paths.values() if p.resolve().is_relative_to(given.resolve())
            )
            is_skinned = bool(self._rig and self._rig.skinned)
            foreign = (p for p in inside if p.is_file() and not is_our_export(p, is_skinned))
            is_marked = (out / OUTPUT_MARK).exists()
            self._kept |= {_identity(p): "also an input" for p in foreign if not is_marked}

    def path_for(self, clip: Path) -> Path:
        """Refuses a path that is taken, so ask before doing any work."""
        path = self._paths[clip]
        if path.exists() and (reason := self._kept.get(_identity(path))):
            raise InputError(f"{path} is {reason}, and would be lost. Give another name.")
        return path

    def write(
        self,
        motion: Motion,
        body: BodyModel,
        clip: Path,
        reader: ClipReader,
        first: int,
        fps: float | None = None,
    ) -> tuple[int, float]:
        """`motion` was made from the file `clip`, from its frame `first` on. Returns the number of
        frames that were written, and their rate."""
        path = self.path_for(clip)
        if self._layout[0]:  # before the work of resampling
            humanml3d.check_length(motion.seconds * (fps or humanml3d.FPS) - 1)
        motion = at_written_rate(motion, path, fps)
        if self._mark:
            self._mark.parent.mkdir(parents=True, exist_ok=True)
            self._mark.touch()
        take = None
        if self._rig and clip.suffix.lower() in ANIMATION_SUFFIXES:
            take, _ = open_animation(clip, reader.rate(clip), reader.fit.animation)
        writer = Writer(body, self._rig, self._playback, *self._layout)
        frames = writer.write(motion.checked("motion"), path, take, first)
        if self._layout == (True, False) and body.name == OPEN and not self._has_remarked:
            say("motion-jax: note: HumanML3D's evaluators and models also need --smpl-joints.")
            self._has_remarked = True
        if path.exists():  # In the cloud it does not.
            self._kept[_identity(path)] = f"the result of {clip}"
        return frames, motion.fps


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _is_folder(given: Path, out: Path, format: str | None) -> bool:
    named = out.suffix.lower().removeprefix(".")
    if out.is_dir() or not (named in _FORMATS or out.exists()):
        return given.is_dir() or out.is_dir() or format is not None
    if given.is_dir():
        raise InputError(
            f"{given} is a folder, so the output must be one too, and {out} names a file. "
            "Give a folder, and choose the files' kind with --format."
        )
    if format not in (None, named):
        raise InputError(f"{out} is no .{format}. Leave --format out, or give a folder.")
    return False


def _mark_for(given: Path, out: Path, suffix: str) -> Path | None:
    """The file that keeps a later run from reading this one's output, if it could."""
    if suffix not in MOTION_SUFFIXES or not out.resolve().is_relative_to(given.resolve()):
        return None
    is_given = out.resolve() == given.resolve()
    if suffix in SCENE_SUFFIXES:  # A later run knows them for our own.
        return None if is_given or find_files(out, MOTION_SUFFIXES) else out / OUTPUT_MARK
    if is_given or (not (out / OUTPUT_MARK).exists() and find_files(out, MOTION_SUFFIXES)):
        raise InputError(
            f"{out} holds inputs, which could be lost or mistaken for results. "
            f"Give a new folder, such as {given / 'results'}."
        )
    return out / OUTPUT_MARK


def _mirrored(clips: Collection[Path], given: Path, out: Path, suffix: str) -> dict[Path, Path]:
    """Clips that differ only in their suffix keep it, as in `walk.bvh.npz` and `walk.npy.npz`."""
    root, namesakes = given if given.is_dir() else given.parent, collections.defaultdict(list)
    for clip in clips:
        namesakes[name_key(str(clip.with_suffix("")))].append(clip)
    paths = {}
    for group in namesakes.values():
        for clip in group:
            name = (clip.name if len(group) > 1 else clip.stem) + suffix
            paths[clip] = out / clip.relative_to(root).with_name(name)
        if len(group) > 1:
            before, after = (
                " and ".join(map(str, group)),
                " and ".join(paths[c].name for c in group),
            )
            warn(f"{before} share a name, so their results are {after}.")
    return paths
