"""Animations that are read from glTF and FBX files."""

import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose

from motion_jax import InputError, load_body, prepare, read_motion, write_motion
from motion_jax.formats import FitOptions
from motion_jax.formats.scenes.reading import read_scene
from motion_jax.skeletons.animation_files import open_animation
from tests.support import gltf_variants
from tests.support.gltf_player import Player
from tests.support.gltf_variants import Draft


@pytest.mark.parametrize("root_motion", [False, True])
@pytest.mark.parametrize("fps", [30, 29.97])
def test_our_own_glb_reads_back_as_it_was(sample, body, tmp_path, root_motion, fps):
    clip = sample[:60].resampled(fps)
    write_motion(clip, tmp_path / "a.glb", body, root_motion=root_motion)
    back = read_motion(tmp_path / "a.glb", body)
    assert back.fps == fps
    assert_allclose(back.joints(body), clip.joints(body), atol=1e-3)


@pytest.mark.parametrize("change", gltf_variants.VARIANTS)
def test_joints_are_where_a_player_has_them(change, sample, body, tmp_path):
    change(draft := Draft())
    write_motion(sample[:20], tmp_path / "a.glb", body, draft.save(tmp_path / "hero.gltf"))
    take, player = open_animation(tmp_path / "a.glb")[0][:], Player(tmp_path / "a.glb")
    names = take.skeleton.names[:22]
    expected = player.world()[..., :3, 3][:, [player.index[name] for name in names]]
    points = take.positions[:, :22] * np.ptp(expected) / np.ptp(take.positions[:, :22])
    assert_allclose(points, expected, atol=1e-4 * np.ptp(expected))


@pytest.mark.parametrize(
    ("interpolation", "values", "curve"),
    [
        ("LINEAR", [0, 2], lambda t: t),
        ("STEP", [0, 2], lambda t: 2.0 * (t == 2)),
        ("CUBICSPLINE", [0, 0, 0, 12, 8, 0], lambda t: t**3),
    ],
)
def test_sparse_keys_are_played_at_30_fps(tmp_path, interpolation, values, curve):
    draft = Draft()
    times = draft.accessor([1, 3], "SCALAR")
    moves = draft.accessor(np.outer(values, [1, 0, 0]), "VEC3")
    turns = draft.accessor([[0, 0, 0, 1], [0, -(0.5**0.5), 0, -(0.5**0.5)]], "VEC4")
    samplers = [{"input": times, "output": output} for output in (moves, turns)]
    samplers[0]["interpolation"] = interpolation
    paths = enumerate(["translation", "rotation"])
    channels = [{"sampler": n, "target": {"node": 0, "path": path}} for n, path in paths]
    draft.add("animations", {"samplers": samplers, "channels": channels})
    clip = read_scene(draft.save(tmp_path / "a.gltf")).clip(None)
    matrices, seconds = clip.at(np.arange(61), [0]).matrices()[:, 0], np.arange(61) / 30
    assert (clip.length, clip.fps) == (61, 30)
    assert_allclose(matrices[:, 0, 3], curve(seconds), atol=1e-5)
    assert_allclose(matrices[:, 0, 2], np.sin(seconds * np.pi / 4), atol=1e-5)


def test_one_of_several_animations_is_chosen_by_name(tmp_path):
    draft = Draft(["Rig|Walk", "Run"])
    del draft.document["animations"][1]["channels"][-1]  # The run stays in place.
    path = draft.save(tmp_path / "a.gltf")
    walk, run = (read_motion(path, fit=FitOptions(animation=name)) for name in (" walk", "RUN"))
    assert np.ptp(walk.translation, axis=0).max() > 0.01 > np.ptp(run.translation, axis=0).max()
    with pytest.raises(InputError, match=r"2 animations. Give --animation one of: Rig\|Walk, Run"):
        read_motion(path)
    with pytest.raises(InputError, match=r"no single animation 'ran'.*: Run, Rig"):
        read_motion(path, fit=FitOptions(animation="ran"))
    with pytest.raises(InputError, match=r"no animation. To put a clip on this character"):
        read_motion(Draft().save(tmp_path / "hero.gltf"))


def foreign(path, clips):
    (draft := Draft(clips, frames=9)).document["asset"].pop("generator")
    for animation in draft.document.get("animations", ()):
        del animation["extras"]
    path.parent.mkdir(parents=True, exist_ok=True)
    return draft.save(path)


def test_a_folders_characters_and_exports_are_passed_over(cli, sample, tmp_path):
    for name in ("ann/walk.bvh", "walk_hero.glb"):
        write_motion(sample[:9], tmp_path / "in" / name)
    for name, clips in (("ann/walk", "a"), ("bob/walk", "a"), ("hero", ""), ("library", "ab")):
        foreign(tmp_path / f"in/{name}.glb", clips)
    rig = foreign(tmp_path / "in/rig.glb", "a")
    status, _, notes = cli("convert", tmp_path / "in", out := tmp_path / "out", "--rig", rig)
    assert status == 0 and notes.count("left out") == 4
    assert sorted(out.rglob("*.glb")) == [out / "ann/walk.glb", out / "bob/walk.glb"]


@pytest.mark.parametrize("is_animated_by_us", [False, True])
def test_converting_in_place_replaces_a_result_and_never_a_character(
    cli, sample, tmp_path, tmp_path_factory, is_animated_by_us
):
    for name in ("walk.bvh", "walk.glb", "hero.bvh"):
        write_motion(sample[:9], tmp_path / name)
    rig = foreign(tmp_path_factory.mktemp("rig") / "hero.glb", "")
    shutil.copy(rig, tmp_path)
    if is_animated_by_us:
        write_motion(sample[:9], tmp_path / "hero.glb", rig=rig)
    before = (tmp_path / "hero.glb").read_bytes()
    status, printed, notes = cli("convert", tmp_path, tmp_path, "--format", "glb")
    assert status == 1 and "walk.glb: 9 frames" in printed and "would be lost" in notes
    assert (tmp_path / "hero.glb").read_bytes() == before


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::motion_jax.files.errors.InputWarning")
@pytest.mark.parametrize(("name", "expected"), [(None, ["hop", "skip"]), ("SKIP", ["skip"])])
def test_each_animation_is_a_take_of_a_dataset(tmp_path, name, expected):
    path = gltf_variants.write_character(tmp_path / "moves.gltf", ["hop", "skip"])
    made = prepare("motions", [path], tmp_path / "set", fit=FitOptions(animation=name))
    tables = map(made.dataset.read, ("train", "val", "test"))
    names = {str(clip["name"]) for table in tables for clip in table}
    assert names == {f"moves.gltf/{one}" for one in expected}


@pytest.mark.slow
def test_a_swimmer_of_a_real_library_is_not_turned_over(real_data):
    (library,) = real_data("characters.tar.xz").rglob("library.gltf")
    body = load_body()
    chest = read_motion(library, body, FitOptions(animation="Swim_Fwd_Loop")).world_rotations()[
        :, 9
    ]
    assert chest[:, 2, 2].mean() < -0.7  # It faces down.


@pytest.mark.slow
def test_a_real_fbx_has_its_clips_in_metres_and_a_damaged_one_gets_a_message(real_data, tmp_path):
    (file,) = real_data("characters.tar.xz").rglob("mannequiny.fbx")
    take = open_animation(file, name="fight_kick")[0][:]
    at = {name: take.positions[:, node] for node, name in enumerate(take.skeleton.names)}
    assert len(read_scene(file).animations) == 10 and (len(take), take.fps) == (30, 24)
    assert 0.8 < at["pelvis"][0, 1] < 1 and max(at[f"foot.{s}"][:, 1].max() for s in "lr") > 0.8
    (tmp_path / "cut.fbx").write_bytes(file.read_bytes()[:50_000])
    with pytest.raises(InputError, match=r"cut\.fbx is no sound FBX file"):
        read_motion(tmp_path / "cut.fbx")
