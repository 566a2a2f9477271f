import json
import pickle
from fractions import Fraction

import numpy as np
import pytest
from PIL import Image

from motion_jax import read_motion, write_motion
from motion_jax.assets import SAMPLE_CLIP
from motion_jax.body import height_and_mass
from tests.support.amass_tree import write_take


def test_convert_resamples_and_score_prints_json(cli, tmp_path):
    status, out, _ = cli(
        "convert", SAMPLE_CLIP, tmp_path / "a.npz", "--fps", 10, "--gender", "Male"
    )
    assert status == 0 and "230 frames at 10 fps on the male open body" in out
    status, out, _ = cli("score", tmp_path / "a.npz", "--source", tmp_path / "a.npz", "--json")
    scores = json.loads(out)
    assert len(scores) == 11 and scores["acceleration_ratio"] == 1 and scores["penetrate_cm"] < 1


def test_to_body_goes_there_and_back(cli, tmp_path, sample, body, smplh_folder):
    write_motion(sample[:60], tmp_path / "a.npz")
    there = ("--to-body", smplh_folder, "--gender", "male")
    assert cli("convert", tmp_path / "a.npz", tmp_path / "b.npz", *there)[0] == 0
    assert np.load(tmp_path / "b.npz")["body"] == "smplh"
    back = ("--body", smplh_folder, "--to-body", "open", "--gender", "neutral")
    assert cli("convert", tmp_path / "b.npz", tmp_path / "c.npz", *back)[0] == 0
    errors = read_motion(tmp_path / "c.npz").joints(body) - sample[:60].joints(body)
    assert np.linalg.norm(errors, axis=-1).mean() < 0.015


def test_a_warning_is_one_line_on_standard_error(cli, tmp_path, sample):
    take = write_take(tmp_path / "a.npz", sample[:9], mocap_framerate=None)
    status, out, errors = cli("convert", take, tmp_path / "a.bvh", "--source-fps", 50)
    assert status == 0 and "9 frames at 50 fps" in out
    assert errors.startswith("motion-jax: warning: ") and errors.count("\n") == 1


@pytest.fixture
def bad_inputs(tmp_path, sample, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = SAMPLE_CLIP.read_text()
    (tmp_path / "cut.bvh").write_text(text[: len(text) // 2])
    (tmp_path / "nan.bvh").write_text(text.rstrip().rpartition(" ")[0] + " NaN\n")
    (tmp_path / "zero.bvh").write_text(text.replace("0.0333333", "0"))
    write_take(tmp_path / "rateless.npz", sample, mocap_framerate=None)
    (tmp_path / "male.pkl").write_bytes(pickle.dumps({"f": Fraction(1)}))
    write_motion(sample[:5], tmp_path / "out.npz")
    return lambda: {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("convert cut.bvh out.npz", "cut.bvh declares 689 frames"),
        ("convert nan.bvh out.npz", "is 'NaN'"),
        ("convert zero.bvh out.npz", "Frame Time is 0"),
        ("convert rateless.npz out.npz", "rateless.npz has no frame rate"),
        ("convert out.npz b.bvh --body male.pkl", "names fractions.Fraction"),
        ("convert absent.bvh out.npz", "absent.bvh does not exist"),
        ("convert out.npz b.fbx", "must end in one of"),
        ("convert out.npz b.bvh --fps 0", "no usable frame rate"),
        ("convert out.npz cut.bvh/b.bvh", "cut.bvh"),
        ("prepare bvh . --out .", "other than a dataset"),
        ("train --config humos:debug --workdir run --config.stepz=3", "no key 'stepz'"),
        ("train --config humos:debug --workdir run --config.steps=0", "'steps' is 0"),
        ("train --config humos:debug --workdir run --steps=3", "--config.KEY=VALUE"),
        ("train --config humos:debug --workdir run --config.network.heads=5", "must divide"),
        ("train --config humos:paper --workdir run", "--config.data=DIR"),
        ("retarget out.npz --out b.npz --model run --height 175", "cannot be 175 m"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(cli, bad_inputs, command, message):
    before = bad_inputs()
    status, out, errors = cli(*command.split())
    assert (status, out, errors.count("\n")) == (1, "", 1)
    assert message in errors
    assert bad_inputs() == before


def test_the_demo_writes_both_bodies_and_says_what_it_cannot_show(cli, tmp_path, body):
    status, out, _ = cli("demo", "--out", tmp_path, "--steps", 10)
    assert status == 0 and "stable_pct" in out and "It cannot show" in out
    for name, size in {"short_heavy": (1.52, 85), "tall_thin": (1.95, 70)}.items():
        motion = read_motion(tmp_path / f"{name}.npz")
        assert (len(motion), motion.fps) == (688, 30)
        assert height_and_mass(body, motion.betas, motion.gender) == pytest.approx(size, rel=0.005)
    assert np.asarray(Image.open(tmp_path / "strip.png")).std() > 10
