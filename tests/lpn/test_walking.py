"""The `walk` and `add-style` commands, and the live page."""

import re

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from motion_jax import InputError, read_motion, write_motion
from motion_jax.assets import SAMPLE_CLIP
from motion_jax.body.joints import JOINT
from motion_jax.body.limbs import with_ends_moved
from motion_jax.bundles.bundle import write_bundle
from motion_jax.formats import read_bvh, write_bvh
from motion_jax.lpn import add_style, load_lpn, steer, to_motion, walk
from motion_jax.lpn.control.paths import read_path
from motion_jax.lpn.data.takes import frames_of
from motion_jax.lpn.data.transfer import on_character
from motion_jax.lpn.evaluation.plots import code_sets
from motion_jax.lpn.features import clip_features, poses_through
from motion_jax.lpn.inference import make_program
from motion_jax.training.runs.trained import load_trained
from tests.support.browsing import wait_for


@pytest.mark.slow
def test_walk_writes_its_own_skeleton_a_body_and_a_rig(cli, body, cmu_take, tmp_path):
    flags = ["--style", "Angry:0.5,Drunk:0.3,Neutral:0.2", "--speed", 1, "--seconds", 3]
    for name, more in {"own.bvh": [], "body.npz": [], "rig.bvh": ["--rig", SAMPLE_CLIP]}.items():
        assert cli("walk", *flags, *more, "--out", tmp_path / name)[0] == 0
    own, on_body = read_bvh(tmp_path / "own.bvh"), read_motion(tmp_path / "body.npz", body)
    assert (len(own), own.fps, len(on_body)) == (180, 60, 180) and "Chest4" in own.skeleton.names
    travel = np.linalg.norm(own.positions[-1, 0] - own.positions[0, 0]) / 100
    assert 2 < travel < 3.3
    assert np.linalg.norm(np.ptp(on_body.translation, axis=0)) == pytest.approx(travel, rel=0.06)
    assert read_bvh(tmp_path / "rig.bvh").skeleton.names == cmu_take.skeleton.names


def test_the_styles_are_listed_with_their_speeds(cli):
    assert re.search(r"^Chicken +0\.\d\d to 1\.\d\d m/s$", cli("walk", "--list")[1], re.MULTILINE)


@pytest.mark.slow
def test_a_figure_of_eight_is_followed_to_its_end(shipped):
    angles = np.linspace(0, 2 * np.pi, 400)
    path = np.stack([5 + 4 * np.sin(angles), 2 * np.sin(2 * angles)], -1)
    hips = walk("Neutral", 1.0, path=path, model=shipped).positions[:, 0, ::2] / 100
    gaps = np.linalg.norm(hips[:, None] - path, axis=-1)
    assert gaps.min(0).max() < 0.4 and gaps.min(1).max() < 0.4
    assert gaps[0, 0] < 0.01 and gaps[-1, -1] < 0.4


def test_a_path_of_one_stride_is_walked(shipped):
    hips = walk("Angry", path=np.array([[0, 0], [0, 0.6]]), model=shipped).positions[:, 0] / 100
    assert hips[-1, 2] == pytest.approx(0.6, abs=0.2)


@pytest.mark.parametrize(
    "text", ["x,z\n0,0\n1.5,2\n", "My route\r\n\r\nZ;X;note\r\n0;0;door\r\n2;1,5;\r\n;;\r\n"]
)
def test_a_path_reads_alike_however_it_was_saved(text, tmp_path):
    (tmp_path / "path.csv").write_text(text)
    assert_array_equal(read_path(tmp_path / "path.csv"), [[0, 0], [1.5, 2]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0,0\n1,1\n", "no header with the columns x, z"),
        ("x,z\n0,0\n1,nan\n", "line 3: 'nan' is no number"),
        ("x,z\n0,0\n", "path is 0 m long"),
        ("x,z\n0,0\n9000,0\n", "Is it in metres"),
    ],
)
def test_a_bad_path_is_refused(cli, text, message, tmp_path):
    (tmp_path / "path.csv").write_text(text)
    status, _, error = cli("walk", "--path", tmp_path / "path.csv", "--out", tmp_path / "a.bvh")
    assert status and message in error and not (tmp_path / "a.bvh").exists()


@pytest.mark.slow
@pytest.mark.usefixtures("optimised")
def test_a_style_is_learned_from_another_skeleton_and_the_old_ones_stay(
    cli, shipped, body, tmp_path
):
    """The take is a walk on CMU's skeleton with raised arms and high knees, as in no style."""
    take, out = tmp_path / "take.bvh", tmp_path / "more"
    motion = to_motion(walk("Neutral", seconds=10, model=shipped), shipped)
    motion.poses[:, [JOINT["left_shoulder"], JOINT["right_shoulder"]]] = [[0, 0, 1], [0, 0, -1]]
    swings = 60 * np.linalg.norm(np.gradient(motion.joints(body)[:, 7:9, :2], axis=0), axis=-1)
    rises = np.pad(0.25 * np.clip(swings / 2.5, 0, 1) ** 2, ((0, 0), (0, 2)))
    write_motion(with_ends_moved(motion, body, rises[..., None] * [0, 0, 1]), take, rig=SAMPLE_CLIP)
    assert cli("add-style", "Cheer", take, "--steps=150", "--out", out)[0] == 0
    model = load_lpn(out)
    assert model.styles == (*shipped.styles, "Cheer") and model.added == ("Cheer",)
    jax.tree.map(assert_array_equal, model.variables["params"], shipped.variables["params"])
    for key, table in shipped.variables["styles"].items():
        assert_array_equal(model.variables["styles"][key][:-1], table)
    before, after = (walk("Drunk", seconds=1, model=m).positions for m in (shipped, model))
    assert_allclose(after, before, atol=0.01)  # cm

    character, made = (
        model.character,
        [walk(s, seconds=5, model=model) for s in ("Cheer", "Neutral")],
    )
    ours, neutral, theirs = (
        clip_features(poses_through(character, frames["local"][120:], frames["hips"][120:]))
        .reshape(-1, len(character.nodes), 12)[:, character.pair("hand"), :3]
        .mean(0)
        for clip in (*made, on_character(read_bvh(take), character, take, None))
        for frames in [frames_of(clip, character, "")]
    )
    gap, neutral_gap = np.linalg.norm([ours - theirs, neutral - theirs], axis=-1)
    assert theirs[:, 1].min() > 1.4 and (gap < neutral_gap / 4).all()
    toes = np.take(character.nodes, character.pair("toe"))
    high, low = (clip.positions[120:, toes, 1] for clip in made)  # cm
    assert np.quantile(high, 0.9) > np.quantile(low, 0.9) + 12
    assert np.median(high.min(1)) < np.median(low.min(1)) + 2  # The other foot is still down.
    assert (high.min(1) > 6).mean() < 0.15 < (high.max(1) > 6).mean()  # It does not hover.
    untuned, tuned = (panel["Cheer"].mean(0) for panel in code_sets(model, {}).values())
    assert_allclose(tuned, model.variables["styles"]["code"][-1], atol=1e-4)
    assert abs(tuned - untuned).mean() > 0.05

    # The exported network has the style's mean pose too, for each row's own blend.
    program = make_program(model)
    batch = {key: np.stack([value] * 2) for key, value in program.example.items()}
    batch["styles"] = np.stack([model.weights("Neutral"), model.weights("Cheer")])
    batch["input"][1, -300:] += model.variables["styles"]["shift"][-1]
    plain, cheering = program.function(batch)["joints"][:, model.character.pair("hand"), 0, 1]
    assert (cheering > plain + 0.5).all()
    assert "has the style Cheer" in cli("add-style", "Other", take, "--out", out)[2]


@pytest.mark.parametrize(
    "change",
    [
        lambda manifest: manifest.pop("character"),
        lambda manifest: manifest["character"]["offsets"][3].pop(),
        lambda manifest: manifest["character"]["settings"].update(mirror=3),
        lambda manifest: manifest.update(styles=["A", "a", *"BCDEFG"]),
    ],
)
def test_a_damaged_bundle_is_refused(change, tmp_path):
    bundle = load_trained("lpn:small")
    change(bundle.manifest)
    write_bundle(bundle, tmp_path / "bundle")
    with pytest.raises(InputError, match="no usable"):
        load_lpn(tmp_path / "bundle")


@pytest.mark.parametrize(
    ("name", "frames", "message"),
    [("angry", 200, "already has"), ("A,B", 200, "cannot name"), ("Brief", 20, r"only 0\.\d s")],
)
def test_a_style_that_cannot_be_added_leaves_nothing(cmu_take, name, frames, message, tmp_path):
    write_bvh(cmu_take[:frames], tmp_path / "take.bvh")
    with pytest.raises(InputError, match=message):
        add_style(name, [tmp_path / "take.bvh"], tmp_path / "more")
    assert not (tmp_path / "more").exists()


@pytest.mark.slow
def test_the_inline_widget_is_steered_by_its_sliders(shipped):
    picture, panel = steer(shipped).children
    ticks, _, second, share, speed, turn, _, reading = panel.children
    first_picture = picture.value
    second.value, share.value, speed.value, turn.value = "Chicken", 1, 0.8, 45

    def has_turned():
        ticks.value += 1
        return 90 < int(re.search(r"heading (\d+)", reading.value)[1]) < 270

    wait_for(has_turned)
    assert re.search(r"Reached: 0.[789] m/s", reading.value) and "Chicken:1.00" in reading.value
    assert picture.value != first_picture
