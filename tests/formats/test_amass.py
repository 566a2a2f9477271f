import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from motion_jax import InputError, InputWarning, read_motion, write_motion
from motion_jax.formats.amass import read_amass
from motion_jax.physics.contact import floor_height
from tests.support.amass_tree import write_take


@pytest.fixture
def take(sample, tmp_path):
    return lambda **changes: write_take(tmp_path / "a  take.npz", sample[:40], **changes)


def test_a_written_clip_has_the_amass_layout_and_reads_back(sample, body, tmp_path):
    write_motion(sample, tmp_path / "a.NPZ", body)
    stored = np.load(tmp_path / "a.NPZ", allow_pickle=False)
    assert (stored["poses"].shape, stored["betas"].shape) == ((len(sample), 156), (16,))
    facts = [stored[key].item() for key in ("gender", "body", "mocap_framerate", "format_version")]
    assert facts == ["neutral", "open", 30, 1]
    assert_allclose(
        read_motion(tmp_path / "a.NPZ", body).joints(body), sample.joints(body), atol=1e-6
    )


@pytest.mark.parametrize("gender", ["female", b"female", "b'female'", "Female", ["female"]])
def test_gender_is_read_in_every_spelling(take, gender):
    assert read_amass(take(gender=gender)).gender == "female"


@pytest.mark.parametrize(
    ("width", "family", "first"), [(72, "smpl", 0), (156, "smplh", 66), (165, "smplx", 75)]
)
def test_the_pose_width_names_the_family_and_places_the_fingers(take, width, family, first):
    poses = np.random.default_rng(0).normal(size=(40, width))
    motion = read_amass(take(poses=poses, mocap_framerate=None, mocap_frame_rate=120.0))
    assert (motion.body, motion.fps) == (family, 120)
    fingers = poses[:, first:] if first else poses[:, :0]
    assert_array_equal(motion.poses.reshape(40, -1), np.hstack([poses[:, :66], fingers]))


def test_without_its_body_a_take_goes_onto_the_mean_open_body(take, body):
    with pytest.warns(InputWarning, match="mean open body"):
        motion = read_motion(take(betas=np.ones(16)), body)
    assert (motion.body, motion.gender, motion.betas.any()) == ("open", "male", False)
    assert floor_height(motion, body) == pytest.approx(0, abs=1e-5)


def test_with_its_body_a_take_is_untouched_and_another_family_is_refused(take, smplh, sample):
    motion = read_motion(take(betas=np.ones(16)), smplh)
    assert_array_equal(motion.betas, np.ones(16))
    assert_array_equal(motion.translation, sample.translation[:40])
    with pytest.raises(InputError, match="for the smplx body"):
        read_motion(take(width=165), smplh)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"mocap_framerate": None}, "no frame rate.*--source-fps"),
        ({"mocap_framerate": 0}, "0 is no usable frame rate"),
        ({"mocap_framerate": np.nan}, "nan is no usable frame rate"),
        ({"poses": None}, "has no poses"),
        ({"poses": np.zeros((40, 99))}, r"'poses' is \(40, 99\)"),
        ({"trans": np.zeros((39, 3))}, r"must be \(40, 3\)"),
        (
            {"trans": np.where(np.arange(120) == 22, np.nan, 0).reshape(40, 3)},
            r"trans\[7, 1\] is nan",
        ),
        ({"gender": "robot"}, "the gender is 'robot'"),
        ({"format_version": 2}, "Upgrade motion-jax"),
    ],
)
def test_a_fault_is_named(take, changes, message):
    with pytest.raises(InputError, match=message):
        read_amass(take(**changes))
