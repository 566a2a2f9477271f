"""--loop, --in-place and --root-motion."""

import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_allclose

from motion_jax import InputError, InputWarning, read_motion, write_motion
from motion_jax.formats import FitOptions, read_bvh, write_bvh
from motion_jax.geometry.arrays import length
from motion_jax.lpn import to_motion, walk
from tests.support.characters import Played
from tests.support.gltf_player import Player, khronos_issues
from tests.support.gltf_variants import Draft
from tests.support.rigs import mixamo_character

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def stroll(body):
    """It stands, and then walks in a curve."""
    return to_motion(walk("Neutral", np.repeat([0, 1.1], [120, 300]), 10, seconds=7), "lpn:small")


def check_no_seam(joints):
    """Played twice, it accelerates no more at the seam than anywhere else."""
    lap = (joints[-1] - joints[0]).mean(0)
    assert_allclose(joints[-1], joints[0] + lap, atol=1e-4)
    bends = length(np.diff(np.concatenate([joints[:-1], joints + lap]), 2, axis=0)).mean(1)
    seam = len(joints) - 2
    assert bends[seam - 1 : seam + 2].max() <= bends[1 : seam - 1].max()
    return lap


def test_a_loop_is_one_stride_of_the_walk_and_has_no_seam(stroll, body, tmp_path):
    write_motion(stroll, tmp_path / "a.npz", body, loop=True)
    cycle = read_motion(tmp_path / "a.npz", body)
    lap, seconds = check_no_seam(cycle.joints(body)), (len(cycle) - 1) / cycle.fps
    assert 0.8 < seconds < 1.5 and abs(lap[2]) < 1e-5
    assert length(lap) / seconds == pytest.approx(1.1, rel=0.15)
    assert abs(cycle.joints(body)[0, 0, :2]).max() < 1e-5 and abs(lap[0]) < 1e-5 < -lap[1]
    write_motion(cycle, tmp_path / "b.npz", body, loop=True)
    assert_allclose(read_motion(tmp_path / "b.npz").joints(body), cycle.joints(body), atol=1e-5)


@pytest.mark.parametrize("take", ["02/02_01", "07/07_01", "35/35_01"])
@pytest.mark.parametrize("name", ["human-male.glb", "human-kenney.glb"])
def test_a_real_walk_loops_on_a_character_with_planted_feet(real_data, body, tmp_path, name, take):
    motion = read_motion(next(real_data("cmu.tar.xz").rglob(f"{take}.bvh")), body)
    write_motion(motion, tmp_path / "a.npz", body, loop=True)
    rig = next(real_data("characters.tar.xz").rglob(name))
    write_motion(motion, tmp_path / "a.glb", body, rig, loop=True, root_motion=True)
    played = Played(tmp_path / "a.glb", name, read_motion(tmp_path / "a.npz"), body)
    check_no_seam(played.joints)
    heights, speeds = played.soles()
    assert abs(heights).max() < 1 and speeds.mean() < 1


def points_of(path):
    """(T, N, 3) in the file's axes, by name."""
    if path.suffix == ".bvh":
        take = read_bvh(path)
        return dict(zip(take.skeleton.names, take.positions.swapaxes(0, 1), strict=True))
    player = Player(path)
    world, (skin,) = player.world(), player.document["skins"]
    return {player.nodes[node]["name"]: world[:, node, :3, 3] for node in skin["joints"]}


def with_root_bone(path):
    draft = Draft().under(name="Ground", translation=[3, 1, -2])
    (skin,) = draft.document["skins"]
    binds = [*draft.player.array(skin["inverseBindMatrices"]), np.eye(4).ravel()]
    skin["joints"].append(draft.document["scenes"][0]["nodes"][0])
    skin |= {"skeleton": skin["joints"][-1], "inverseBindMatrices": draft.accessor(binds, "MAT4")}
    draft.save(path)


@pytest.mark.parametrize(
    ("suffix", "make_rig", "root"),
    [
        (".bvh", None, "root"),
        (".glb", None, "root"),
        (".bvh", lambda path: write_bvh(mixamo_character(), path), "root"),
        (
            ".gltf",
            lambda path: Draft().under(scale=[2] * 3, translation=[3, 1, -2]).save(path),
            "root",
        ),
        (".gltf", with_root_bone, "Ground"),
    ],
)
def test_root_motion_is_the_in_place_clip_carried_by_a_bone(
    stroll, tmp_path, suffix, make_rig, root
):
    rig, files = make_rig and tmp_path / f"hero{suffix}", {}
    if make_rig:
        make_rig(rig)
    for name in ("plain", "in_place", "root_motion"):
        flags = {name: True} if name != "plain" else {}
        write_motion(stroll, tmp_path / f"{name}{suffix}", rig=rig, **flags)
        files[name] = points_of(tmp_path / f"{name}{suffix}")
    path = files["root_motion"][root]
    far = length(path[-1] - path[0])
    assert abs(path[:, 1]).max() < 1e-6 * far
    for joint in files["plain"].keys() - {root}:
        assert_allclose(files["root_motion"][joint], files["plain"][joint], atol=1e-4 * far)
        assert_allclose(files["in_place"][joint] + path, files["plain"][joint], atol=1e-4 * far)
    hips = next(points for name, points in files["in_place"].items() if name != root)
    assert 0.002 * far < abs(hips[:, ::2]).max() < 0.05 * far  # They still sway.
    if suffix != ".bvh":
        issues = khronos_issues(tmp_path / f"root_motion{suffix}")
        assert [issue for issue in issues if issue["severity"] == 0] == []


def test_walk_keeps_the_models_skeleton_and_a_loops_root_moves_steadily(cli, tmp_path):
    words = ["--seconds", 5, "--speed", 1, "--loop", "--root-motion", "--out", tmp_path / "a.bvh"]
    status, printed, _ = cli("walk", *words)
    points = points_of(tmp_path / "a.bvh")
    assert status == 0 and f"{len(points['Chest4'])} frames" in printed
    steps = np.diff(points["root"], axis=0)
    assert np.ptp(steps, axis=0).max() < 1e-3 and 60 * length(steps[0]) == pytest.approx(100, 0.15)


def test_a_turn_that_a_loop_drops_gets_a_warning(tmp_path):
    with pytest.warns(InputWarning, match="Leave out --loop to keep the turn"):
        turning = to_motion(walk("Neutral", 1, 60, seconds=8), "lpn:small")[180:]
        write_motion(turning, tmp_path / "a.npz", loop=True)


@pytest.mark.parametrize(("name", "loop", "frames"), [("Push", False, 65), ("Idle", True, 61)])
def test_an_authored_loop_stays_whole_and_closed(real_data, tmp_path, name, loop, frames):
    (library,) = real_data("characters.tar.xz").rglob("library.gltf")
    motion = read_motion(library, fit=FitOptions(animation=f"{name}_Loop"))
    write_motion(motion, tmp_path / "a.glb", rig=library.with_name("human-male.glb"), loop=loop)
    world = Player(tmp_path / "a.glb").world()
    assert len(world) == frames and abs(world[-1] - world[0]).max() < 2e-3


def test_a_lunge_that_ends_as_it_began_keeps_its_timing(real_data, tmp_path):
    (library,) = real_data("characters.tar.xz").rglob("library.gltf")
    motion = read_motion(library, fit=FitOptions(animation="Sword_Attack_RM"))
    motion = motion[np.arange(-72, len(motion)).clip(0)]  # It first stands for three seconds.
    write_motion(motion, tmp_path / "a.glb", rig=library.with_name("human-male.glb"), in_place=True)
    write_motion(motion, tmp_path / "plain.npz", in_place=True)
    hips, plain = (read_motion(tmp_path / n).translation[:, :2] for n in ("a.glb", "plain.npz"))
    assert np.ptp(motion.translation[:, :2], axis=0).max() > 1.3
    assert np.ptp(hips[:48], axis=0).max() < 0.01
    assert_allclose(hips - hips[0], plain - plain[0], atol=0.05)


def test_a_clip_that_never_repeats_gets_a_warning(sample, tmp_path):
    fall = dataclasses.replace(sample[:20], translation=np.outer(np.linspace(1, 0, 20), [0, 0, 1]))
    with pytest.warns(InputWarning, match="never quite repeats"):
        write_motion(fall, tmp_path / "a.npz", loop=True)


@pytest.mark.parametrize(
    ("name", "flags", "message"),
    [
        ("a.npz", ["root_motion"], "with --root-motion, the name must end in"),
        ("a.glb", ["root_motion", "in_place"], "Give one"),
        ("a.glb", ["loop"], "takes a clip of 0.4 to 120 s"),
    ],
)
def test_what_cannot_be_done_is_refused(sample, tmp_path, name, flags, message):
    with pytest.raises(InputError, match=message):
        write_motion(sample[:5], tmp_path / name, **dict.fromkeys(flags, True))
    assert not list(tmp_path.iterdir())
