import dataclasses
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from motion_jax import InputError, InputWarning, write_motion
from motion_jax.data.takes import Skipped, Take
from motion_jax.geometry.camera import centred_camera
from motion_jax.move_in_2d import StagingOptions, prepare_staged
from motion_jax.move_in_2d.data import captions
from motion_jax.move_in_2d.data.batches import Shots
from motion_jax.move_in_2d.data.dataset import Clip, is_large_motion, stored_picture
from motion_jax.move_in_2d.data.looping import held, looped
from motion_jax.move_in_2d.data.splits import read_splits
from motion_jax.move_in_2d.data.staging import shot_counts
from motion_jax.move_in_2d.evaluation.cases import shots_of
from motion_jax.move_in_2d.scene.panoramas import cut_view
from motion_jax.move_in_2d.scene.placing import aimed
from motion_jax.skeletons.tracking.mean_body import mean_motion

TAKES = [
    Take(Path("clips", name), name)
    for name in ("a/01.bvh", "a/02.bvh", "b/02.bvh", "b/My walk.bvh")
]


def labels(tmp_path, text):
    (tmp_path / "captions.csv").write_text(text)
    found = captions.read_labels(tmp_path / "captions.csv", TAKES, Skipped())
    found = captions.with_splits(found, lambda take: take.name, (), ())
    return {take.name: own for take, own in found.items()}


def test_captions_name_takes_by_name_or_pattern(tmp_path):
    rows = 'Clip;Caption;Span\na/0*;runs / jogs;\n./clips/a/01.BVH;"sprints\nfast";\n'
    rows += "my walk;walks;1,5-3 4 - 6\n"
    found = labels(tmp_path, "My captions\n\n" + rows)
    assert found["a/01.bvh"][0].captions == ("runs", "jogs", "sprints fast")
    assert found["a/02.bvh"][0].captions == ("runs", "jogs") and "b/02.bvh" not in found
    assert [label.span for label in found["b/My walk.bvh"]] == [(1.5, 3), (4, 6)]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("02,runs,,", "could be a/02.bvh or b/02.bvh"),
        ("01,,,", "line 2: no caption"),
        ("01,runs,3-2,", "the span is"),
        ("01,runs,,dev", "the split is"),
        ("03,runs,,", "names none of the files"),
        ("slow 01.bvh,runs,,", "names none of the files"),
        ("01,runs,,,then stops", "more cells than the header"),
        ("01,runs,,val\n01,jogs,,test", "has the split 'test' here, and 'val' above"),
        ("01,runs,,\n01,jogs,1-2,test", "same frames of a/01.bvh in train and test"),
    ],
)
def test_bad_captions_are_refused(tmp_path, row, message):
    with pytest.raises(InputError, match=message):
        labels(tmp_path, f"clip,caption,span,split\n{row}\n")


def test_a_test_subject_in_training_gets_a_warning(tmp_path):
    with pytest.warns(InputWarning, match="both training and test: Ann"):
        labels(tmp_path, "clip,caption,subject,split\n01,runs,Ann,test\na/02,runs,Ann,\n")


def test_a_mirrored_caption_swaps_sides():
    found = captions.mirrored("Left hand up, upright, then rightwards, anti-clockwise")
    assert found == "right hand up, upright, then leftwards, clockwise"


def test_a_view_shows_the_panorama_where_a_pinhole_would():
    panorama = np.zeros((720, 1440, 3), np.uint8)
    panorama[318:322, 878:882] = 255  # 10° up and 40° to the right
    camera = centred_camera(aimed(-0.1), np.zeros(3), 240, np.array([280, 168]))
    view = np.asarray(cut_view(panorama, camera, np.radians(25)), float)[..., 0]
    across, up = np.radians([15, 10])
    ray = np.array([np.sin(across), np.cos(across), np.tan(up)])
    found = (np.indices(view.shape) * view).sum((1, 2))[::-1] / view.sum() + 0.5
    np.testing.assert_allclose(found, camera.project(ray), atol=0.2)


def stride(body, frames, speed=1.2):
    """A gait with a period of one second at 60 fps, facing and moving along −y."""
    poses, times = np.zeros((frames, 22, 3)), np.arange(frames) / 60
    poses[:, 0, 0] = np.pi / 2
    poses[:, 1, 0], poses[:, 2, 0] = 0.4 * np.sin(2 * np.pi * times) * [[1], [-1]]
    return mean_motion(poses, np.outer(times, [0, -speed, 0]) + np.array([0, 0, 1]), 60, body)


def test_looping_continues_a_gait_and_leaves_other_clips_alone(body, clip):
    longer = looped(stride(body, 80), body, 4)
    assert longer.seconds >= 4
    np.testing.assert_allclose(
        longer.joints(body), stride(body, len(longer)).joints(body), atol=1e-4
    )
    for other in (stride(body, 80, speed=0), clip):
        assert looped(other, body, 5) is other


def test_only_an_end_that_is_at_rest_is_held(body):
    walk = stride(body, 60)
    assert len(held(walk, body, 4)) == 60
    stops = walk[np.arange(90).clip(0, 59)]
    longer = held(stops, body, 4)
    np.testing.assert_array_equal(longer.poses, walk.poses[np.arange(240).clip(0, 59)])


def test_emphasis_multiplies_a_clips_shots(tmp_path):
    found = labels(tmp_path, "clip;caption;emphasis\n01;runs;2,5\na/02;sits;\n")
    clips = [
        Clip(name, "", "", own.captions, np.zeros((9, 24, 3)), None, emphasis=own.emphasis)
        for name, (own,) in found.items()
    ]
    assert shot_counts(clips, 699).tolist() == [500, 200]
    with pytest.raises(InputError, match="the emphasis is 'lots'"):
        labels(tmp_path, "clip,caption,emphasis\n01,runs,lots\n")


def test_with_outlines_every_shot_stands_on_what_the_picture_shows_as_floor(
    clip, body, config, tmp_path
):
    outline = np.zeros((512, 1024), bool)
    outline[270:] = np.arange(1024) % 256 < 128
    for name, picture in (("panoramas", np.uint8(255 * outline)), ("floors", outline)):
        (tmp_path / name).mkdir()
        Image.fromarray(picture).save(tmp_path / name / "hall.png")
    write_motion(clip, tmp_path / "takes" / "a.npz")
    (tmp_path / "c.csv").write_text("clip,caption,split\na,a person jumps,val\nb,a person jumps,")
    write_motion(clip, tmp_path / "takes" / "b.npz")
    options = StagingOptions(views=100, shots=1000, floors=tmp_path / "floors")
    with pytest.warns(InputWarning, match="shares those of training"):
        given = tmp_path / "c.csv", tmp_path / "panoramas", tmp_path / "out", config, body, options
        prepare_staged([tmp_path / "takes"], *given, workers=1)

    data = read_splits(str(tmp_path / "out"), config, body, ["train", "val"])
    cases = shots_of(data, "val", config, body, by_action=False)
    assert len({case.camera.focal for case in cases}) > 3
    for case in cases:
        columns, rows = case.camera.project(case.real.joints(body)[:, 10:12] * [1, 1, 0]).T
        levels = np.asarray(stored_picture(case.scene))[rows.astype(int), columns.astype(int), 0]
        assert (levels > 64).mean() > 0.9
    # Training's pictures are flipped, recoloured and cut into, and their masks flip with them.
    agreements = [
        ((np.asarray(stored_picture(s).resize((140, 84)))[..., 0] > 110) == s["floor"]).mean()
        for s in data.scenes[:100]
    ]
    assert np.quantile(agreements, 0.1) > 0.85


def test_large_motion_is_200_pixels_of_640():
    camera = centred_camera(aimed(0), np.zeros(3), 100, np.array([640, 360]))
    found = [
        is_large_motion(np.array([[0, 1, 0], [x, 1, 0], [0, 1, 0]]), camera) for x in (1.9, 2.1)
    ]
    assert found == [False, True]


def test_staged_shots_stand_in_the_picture_under_its_horizon(cli, clip, body, config, tmp_path):
    for index, ground in enumerate(["red", "lime", "blue"]):
        panorama = Image.new("RGB", (1024, 512), "white")
        panorama.paste(ground, (0, 256, 1024, 512))
        panorama.save(tmp_path / f"{ground}.png")
        short = dataclasses.replace(clip[:14], fps=10) if index == 1 else clip
        write_motion(short, tmp_path / f"s{index}_take.npz")
    (tmp_path / "c.csv").write_text("clip,caption,action\ns*,a person jumps left,jump\n")
    config = dataclasses.replace(config, frames=32)
    flags = "--config move_in_2d:debug --config.frames=32 --views 30 --shots 400 --val-subjects s1"
    flags += " --test-subjects s2 --val-panoramas lime --test-panoramas blue"
    paths = "--captions", tmp_path / "c.csv", "--panoramas", tmp_path, "--out", tmp_path / "out"
    assert cli("prepare", "staged", tmp_path, *paths, *flags.split())[0] == 0

    data = read_splits(str(tmp_path / "out"), config, body, ["train", "val", "test"])
    assert data.notes["subjects"] == {"train": ["s0"], "val": ["s1"], "test": ["s2"]}
    assert data.notes["encoders"]["field_of_view"] == 60
    wordings = data.clips["train"][1]["captions"].split("\n")
    assert len(set(wordings)) == 4 and all("jumps right" in wording for wording in wordings)
    for case in shots_of(data, "test", config, body):
        pixels = case.camera.project(case.real.vertices(body))
        assert (pixels > 0).all() and (pixels < 2 * case.camera.centre).all()
        column = np.asarray(stored_picture(case.scene))[:, 5]
        assert column[-1].argmax() == 2  # It stands in the held-out panorama.
        far = case.camera.position + 1e6 * case.camera.rotation[2] * [1, 1, 0]
        assert (column[:, 0] > 128).sum() == pytest.approx(
            max(case.camera.project(far)[1], 0), abs=1.5
        )
    batch = next(Shots(data.clips["val"], data.scenes, body, config).each_once())
    assert (batch["valid"].sum(1) == 27).all()

    with pytest.raises(InputError, match=r"prepared with fps = 20.0, and the config has 24"):
        read_splits(str(tmp_path / "out"), dataclasses.replace(config, fps=24), body, ["train"])
