import dataclasses
import sys
import weakref

import numpy as np
import pytest
from PIL import Image, ImageSequence
from scipy import ndimage

from motion_jax import InputError, write_motion
from motion_jax.body import betas_for
from motion_jax.geometry import rotations
from motion_jax.physics import grounded
from motion_jax.render.encoders import encode_gif
from motion_jax.render.media import write_picture, write_video
from motion_jax.render.staging import follow


def bodies(picture):
    """The rows and columns of each patch of strong colour, left to right. All else is grey."""
    patches, _ = ndimage.label(np.ptp(np.asarray(picture.convert("RGB")), axis=-1) > 35)
    boxes = [box for box in ndimage.find_objects(patches) if patches[box].size > 2000]
    return sorted(boxes, key=lambda box: box[1].start)


def held(motion, frames, fps, velocity=(0, 0, 0)):
    """The first pose, gliding at `velocity` m/s."""
    travel = np.arange(frames)[:, None] / fps * np.array(velocity)
    poses = np.repeat(motion.poses[:1], frames, 0)
    return dataclasses.replace(
        motion, poses=poses, translation=motion.translation[0] + travel, fps=fps
    )


def decode(path):
    """The pictures, and how long they last in seconds."""
    if path.suffix == ".gif":
        with Image.open(path) as gif:
            frames = [(f.convert("RGB"), f.info["duration"]) for f in ImageSequence.Iterator(gif)]
        return [picture for picture, _ in frames], sum(ms for _, ms in frames) / 1000
    with pytest.importorskip("av").open(str(path)) as file:
        return [frame.to_image() for frame in file.decode(video=0)], file.duration / 1e6


@pytest.fixture(params=[".mp4", ".gif"])
def video(request, tmp_path):
    if request.param == ".mp4":
        pytest.importorskip("av")
    return tmp_path / f"a: b{request.param}"


@pytest.fixture(scope="module")
def short_and_tall(sample, body):
    sizes = {"short": 1.5, "tall\n\udcff" * 99: 1.95}
    return {
        title: grounded(dataclasses.replace(sample[:1], betas=betas_for(body, "neutral", h)), body)
        for title, h in sizes.items()
    }


def test_bodies_in_a_picture_share_a_scale_and_a_floor(short_and_tall, body, tmp_path):
    write_picture(short_and_tall, body, tmp_path / "a.png")
    (short, _), (tall, _) = bodies(Image.open(tmp_path / "a.png"))
    assert (tall.stop - tall.start) / (short.stop - short.start) == pytest.approx(1.3, abs=0.03)
    assert tall.stop == pytest.approx(short.stop, abs=5)


def test_one_frame_of_video_holds_bodies_at_one_scale(short_and_tall, body, video):
    write_video(short_and_tall, body, video)
    (picture,), _ = decode(video)
    (short, _), (tall, _) = bodies(picture)
    assert (tall.stop - tall.start) / (short.stop - short.start) == pytest.approx(1.3, abs=0.03)


def test_view_writes_files_of_one_name_side_by_side(cli, sample, tmp_path):
    clips = [tmp_path / folder / "a.npz" for folder in "xy"]
    for path in clips:
        write_motion(sample[:1], path)
    status, out, _ = cli("view", *clips, "--out", tmp_path / "a.png")
    assert status == 0 and out.strip() == str(tmp_path / "a.png")
    assert len(bodies(Image.open(tmp_path / "a.png"))) == 2


def test_height_above_the_floor_is_drawn_true(sample, body, tmp_path):
    write_picture({"a": sample[:1], "b": sample[:1].raised(0.5)}, body, tmp_path / "a.png")
    (low, _), (high, _) = bodies(Image.open(tmp_path / "a.png"))
    metres_per_pixel = np.ptp(sample[:1].vertices(body)[..., 2]) / (low.stop - low.start)
    assert (low.stop - high.stop) * metres_per_pixel == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize(("speed", "lying", "count"), [(0, False, 8), (5, False, 8), (0, True, 4)])
def test_poses_in_a_picture_never_touch(speed, lying, count, sample, body, tmp_path):
    clip = held(sample, 60, 30, (speed, 0, 0))
    if lying:
        clip.poses[:, 0] = rotations.to_axis_angle(rotations.about_z(np.array(1.0)))
        clip = grounded(clip, body)
    write_picture({"clip": clip}, body, tmp_path / "a.png")
    picture = Image.open(tmp_path / "a.png")
    columns = [columns for _, columns in bodies(picture)]
    assert len(columns) == count
    edges = [0, *(edge for c in columns for edge in (c.start, c.stop)), picture.width]
    assert (np.diff(edges) > 10).all()


def test_video_keeps_time_and_follows_clips_of_any_rate_and_length(sample, body, video):
    clips = {"runs": held(sample, 24, 120, (9, 4, 0)), "rises": held(sample, 2, 20, (0, 0, 6))}
    write_video(clips, body, video)
    pictures, seconds = decode(video)
    assert seconds == pytest.approx(0.2, abs=0.005)
    runs, rises = zip(*map(bodies, pictures), strict=True)
    assert np.ptp([columns.start for _, columns in runs]) <= 4
    feet = [rows.stop for rows, _ in rises]
    assert feet[0] - feet[-1] > 30 and feet[-1] == pytest.approx(feet[-2], abs=1)


def test_the_camera_ignores_a_sway_but_not_a_cut():
    times = np.arange(300) / 30
    joints = np.zeros((300, 22, 3))
    joints[..., 0] = (2 * times + 0.05 * np.sin(4 * np.pi * times))[:, None]
    np.testing.assert_allclose(follow(joints, 30)[:, 0], 2 * times, atol=0.025)
    joints[150:, :, 1] = 40
    assert np.abs(follow(joints, 30) - joints[:, 0]).max() < 0.71


def test_a_gif_holds_no_frames_back(tmp_path):
    made = []

    def frames():
        for level in range(10):
            assert sum(picture() is not None for picture in made) <= 1
            picture = Image.new("RGB", (8, 8), (20 * level, 0, 0))
            made.append(weakref.ref(picture))
            yield picture

    encode_gif(frames(), 20, tmp_path / "a.gif")
    pictures, _ = decode(tmp_path / "a.gif")
    assert [picture.getpixel((0, 0))[0] for picture in pictures] == list(range(0, 200, 20))


def test_bad_requests_name_the_cure_and_leave_no_file(sample, body, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    for clips, name, message in [
        ({"a": sample}, "a.mp4", r"a\.mp4 needs the 'video' extra.*pip install av"),
        ({"a": sample}, "a.avi", r"must end in \.mp4 or \.gif"),
        ({}, "a.gif", "no clip"),
        ({"a": sample[:0]}, "a.gif", "'a' has no frames"),
        ({"a": sample.raised(np.nan)}, "a.gif", "'a' has a NaN"),
    ]:
        with pytest.raises(InputError, match=message):
            write_video(clips, body, tmp_path / name)
    assert not list(tmp_path.iterdir())
