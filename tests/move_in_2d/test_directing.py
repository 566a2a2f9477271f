"""The shipped model under direction, judged from the joints that come out."""

import dataclasses

import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from benchmarks.directing import wordings
from motion_jax import InputError, InputWarning, generate, read_motion, score, write_motion
from motion_jax.formats.amass import read_camera
from motion_jax.move_in_2d import Floor, Keep, generate_many
from motion_jax.move_in_2d.data.captions import mirrored
from motion_jax.move_in_2d.floor.ground import steps_on_floor
from motion_jax.physics.contact import lowest_heights
from tests.support.rooms import PHOTO, on_floor, pixel, room

pytestmark = pytest.mark.slow


@pytest.fixture
def in_room(generator):
    return lambda text, **given: generate(text, PHOTO, floor=room(), model=generator, **given)


def jolts(motion):
    joints = motion.resampled(20).joints()
    return 400 * np.linalg.norm(np.diff(joints, 2, axis=0), axis=-1).mean(1)


def check_sound(made):
    motion, camera, _, body = made
    assert steps_on_floor(motion.joints(), Floor(room().mask, camera), 20).mean() > 0.95
    assert score(motion, body)["slide_cm_s"] < 2 and lowest_heights(motion, body).min() > -0.002


def test_a_walk_that_is_longer_than_the_room_turns_to_stay_in_it(in_room):
    made = in_room("a person walks", seconds=10)
    joints = made.motion.joints()
    assert len(joints) == 200 and np.linalg.norm(np.diff(joints[::20, 0], axis=0), axis=1).sum() > 6
    pixels = made.camera.project(joints)
    assert (pixels > 0).all() and (pixels < PHOTO.size).all()
    check_sound(made)


def test_a_walk_passes_its_goals_and_goes_round_the_table(in_room):
    at, via, to = pixel(0, 3.2), pixel(0.3, 6), pixel(-1.4, 5)
    made = in_room("a person walks", at=at, via=[via], to=to)
    path = made.motion.joints()[:, 0] * [1, 1, 0]
    misses = np.linalg.norm(path[:, None] - on_floor(made.camera, [at, via, to]), axis=-1)
    assert max(misses[0, 0], misses[:, 1].min(), misses[-1, 2]) < 0.1
    assert jolts(made.motion).max() < 15
    check_sound(made)


@pytest.mark.parametrize("at", [None, pixel(-1.2, 3.3)])
def test_a_seat_is_sat_on_with_the_feet_on_the_floor(in_room, at):
    seat = pixel(0, 4.25, 0.42)
    made = in_room("a person sits down", at=at, seat=seat)
    joints = made.motion.joints()
    assert wordings.does_alone("sit", joints)
    assert np.linalg.norm(joints[-1, 0] - on_floor(made.camera, seat, 0.42)) < 0.2
    assert Floor(room().mask, made.camera).is_free(joints[-1, [10, 11]]).all()


def test_an_end_alone_leaves_a_long_walk_its_length(in_room):
    made = in_room("a person walks", seconds=10, to=pixel(1.2, 3.5))
    end = made.motion.joints()[-1, 0] * [1, 1, 0]
    assert len(made.motion) == 200
    assert_allclose(made.camera.project(end), pixel(1.2, 3.5), atol=0.1)
    check_sound(made)


def test_a_motion_with_no_room_gets_a_warning(generator, sample):
    mask = np.zeros((300, 400), bool)
    mask[230:245, 180:220] = True
    with pytest.warns(InputWarning, match="of the steps are on free floor"):
        generate("a person walks", PHOTO, floor=Floor(mask, room().camera), model=generator)
    first = sample[:1]
    far = dataclasses.replace(first, translation=first.translation + np.array([5, 0, 0]))
    with pytest.warns(InputWarning, match="cannot cover in 1 s"):
        generate("a person walks", keep=[Keep(first), Keep(far, 1)], model=generator)


def test_a_goal_too_far_for_the_time_says_how_long_it_takes(in_room):
    goals = {"at": pixel(-1.2, 3.2), "to": pixel(-1.2, 6.5)}
    with pytest.raises(InputError, match="cannot be reached in 1 s") as caught:
        in_room("a person walks", seconds=1, **goals)
    seconds = float(str(caught.value).split("at least ")[1].split(",")[0])
    assert in_room("a person walks", seconds=seconds, **goals).motion.seconds == seconds


def test_then_in_a_prompt_is_then_as_an_argument(generator):
    one = generate("a person walks ahead, then sits down", model=generator).motion
    other = generate("a person walks ahead", then="sits down", model=generator).motion
    assert_allclose(one.poses, other.poses)
    assert wordings.does_in_turn("walk", "sit", one.joints()) and jolts(one).max() < 15


def test_a_person_who_has_long_sits_down_once(generator):
    joints = generate("a person sits down", seconds=10, model=generator).motion.joints()
    assert joints[0, 0, 2] > 0.8 and joints[80:, 0, 2].max() < 0.65


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("hand", "a man waves his left hand"),
        ("foot", "he kicks a ball with his left foot"),
        ("turn", "she walks and turns to the left"),
    ],
)
def test_sides_are_told_apart(generator, kind, text):
    clips = generate_many([text, mirrored(text)], count=4, model=generator)
    assert [wordings.SIDE_OF[kind](clip.motion.joints()) for clip in clips] == [1] * 4 + [-1] * 4


def test_the_text_encoder_has_one_direction_for_the_side(generator):
    texts = [
        t.replace("SIDE", "left")
        for k in ("hand", "foot", "turn", "sidestep")
        for t in wordings.WORDINGS["val"][k]
    ]
    lefts, rights = (generator.encoders.text(own) for own in (texts, list(map(mirrored, texts))))
    direction = np.subtract(*generator.encoders.text(["a person goes left", "a person goes right"]))
    assert ((lefts - rights) @ direction > 0).all()


@pytest.mark.parametrize("eta", [0, 1])
def test_a_batch_has_the_clips_of_its_seeds(generator, eta):
    generator = generator.with_sampling(eta=eta)
    _, second = generate_many("a person dances", count=2, seed=4, model=generator)
    alone = generate("a person dances", seed=5, model=generator)
    assert_allclose(second.motion.joints(), alone.motion.joints(), atol=0.01)


def test_keyframes_are_met_where_they_stand_on_their_own_body(generator, sample):
    frames = [0, 45, 100]
    keep = [Keep(sample[n : n + 1], n / sample.fps) for n in frames]
    motion = generate("a person jumps", keep=keep, model=generator).motion
    assert (len(motion), motion.fps) == (101, sample.fps)
    assert_allclose(motion.joints()[frames], sample.joints()[frames], atol=0.005)


def test_kept_legs_stay_while_the_arms_wave(generator):
    walk = generate("a person walks", model=generator).motion
    motion = generate("a person waves", keep=[Keep(walk, joints=["legs"])], model=generator).motion
    joints, legs = motion.joints(), [0, 1, 2, 4, 5, 7, 8, 10, 11]
    assert_allclose(joints[:, legs], walk.joints()[:, legs], atol=1e-4)
    assert joints[:, 20:, 2].max() > 1.3 > walk.joints()[:, 20:, 2].max()


def test_a_cost_lifts_a_hand(generator):
    def hand_up(body):
        return jnp.square(body.joints[40:, 20, 2] - 1.6).mean()

    made = generate("a person stands still", cost=hand_up, model=generator)
    joints = made.motion.joints()
    assert abs(joints[45:, 20, 2] - 1.6).max() < 0.15 and joints[:, 0, 2].min() > 0.8
    assert jolts(made.motion).max() < 15 and lowest_heights(made.motion, made.body).max() < 0.03


def test_the_command_fills_a_gap_between_two_clips(cli, generator, sample, tmp_path):
    write_motion(sample[:30], first := tmp_path / "a.npz")
    write_motion(sample[400:430], second := tmp_path / "b.npz")
    flags = "--after", first, "--before", second, "--seconds", 2, "--out", tmp_path / "c.npz"
    assert cli("generate", "--text", "a person walks", *flags)[0] == 0
    motion = read_motion(tmp_path / "c.npz")
    assert len(motion) == 120
    assert_allclose(motion.joints()[:30], sample.joints()[:30], atol=1e-4)
    assert_allclose(motion.poses[90:, 1:], sample.poses[400:430, 1:], atol=1e-4)
    assert jolts(motion)[17:62].max() < 20


def test_the_command_numbers_its_clips_and_draws_a_users_floor(cli, generator, tmp_path):
    PHOTO.save(photo := tmp_path / "photo.png")
    Image.fromarray(room().mask).save(mask := tmp_path / "mask.png")
    (prompts := tmp_path / "prompts.txt").write_text("a person waves\na person jumps")
    flags = "--scene", photo, "--floor", mask, "--field-of-view", 90, "--show-floor"
    status, printed, _ = cli(
        "generate", "--prompts", prompts, "--count", 2, *flags, "--out", tmp_path / "a.npz"
    )
    assert status == 0 and "a_3.npz: 4.0 s of motion, seed 1: a person jumps" in printed
    assert Image.open(tmp_path / "a_floor.png").size == PHOTO.size
    camera, joints = read_camera(tmp_path / "a_0.npz"), read_motion(tmp_path / "a_0.npz").joints()
    assert camera.focal == pytest.approx(200)
    assert steps_on_floor(joints, Floor(room().mask, camera), 20).all()
