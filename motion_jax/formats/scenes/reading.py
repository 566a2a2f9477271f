"""A scene from a file of either format."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from motion_jax.files.errors import InputError
from motion_jax.files.notices import say
from motion_jax.files.text import folded
from motion_jax.formats.scenes.fbx import read_fbx
from motion_jax.formats.scenes.gltf_file import read_gltf
from motion_jax.formats.scenes.gltf_scene import to_scene
from motion_jax.formats.scenes.scene import Scene

GLTF_SUFFIXES = (".glb", ".gltf", ".vrm")
SCENE_SUFFIXES = (*GLTF_SUFFIXES, ".fbx")


def is_scene(path: Path) -> bool:
    return path.suffix.lower() in SCENE_SUFFIXES


def read_scene(path: Path) -> Scene:
    return read_fbx(path) if path.suffix.lower() == ".fbx" else to_scene(read_gltf(path))


def _if_sound(path: Path) -> Scene | None:
    """The fault of a file that cannot be read is told when its motion is asked for."""
    with contextlib.suppress(InputError, OSError):
        return read_scene(path) if is_scene(path) else None
    return None


def animations_in(path: Path) -> list[str]:
    return list(scene.animations) if (scene := _if_sound(path)) else []


def is_our_export(path: Path, on_a_character: bool) -> bool:
    """A user's character with an animation of ours counts only if `on_a_character`."""
    scene = _if_sound(path)
    return scene is not None and (scene.is_ours if on_a_character else scene.is_all_ours)


def without_characters(paths: Sequence[Path], takes_several: bool = True) -> list[Path]:
    """A folder's files, less the scenes that lie beside its clips and are not meant as more.

    `takes_several` says that the reader knows what to do with several animations in one file.
    """
    others = {folded(str(path.with_suffix(""))) for path in paths if not is_scene(path)}
    facts = {
        path: (len(scene.animations), scene.is_ours) for path in paths if (scene := _if_sound(path))
    }
    has_originals = others or any(count and not is_ours for count, is_ours in facts.values())
    kept = []
    for path in paths:
        count, is_ours = facts.get(path, (1, False))
        if not count:
            say(f"{path} has no animation, so it is left out.")
        elif is_ours and has_originals:
            say(f"{path} was written by motion-jax, so it is taken for a result and left out.")
        elif is_scene(path) and folded(str(path.with_suffix(""))) in others:
            say(f"{path} is taken for an export of the clip beside it, and left out.")
        elif count > 1 and others and not takes_several:
            say(f"{path} has {count} animations, and is left out. --animation chooses one.")
        else:
            kept.append(path)
    return kept
