"""`prepare humanml3d` and `prepare motions`, for both models that take them."""

import dataclasses
import json
import shutil

import numpy as np
import pytest
from PIL import Image

from motion_jax import (
    InputError,
    InputWarning,
    export,
    generate,
    humos,
    load_config,
    move_in_2d,
    prepare,
    train,
    write_motion,
)
from motion_jax.data.humanml3d.folder import found_entries
from motion_jax.data.takes import Skipped
from motion_jax.formats.amass import write_amass
from motion_jax.skeletons.tracking.mean_body import mean_motion, on_mean_body
from motion_jax.training.runs.metric_log import read_metrics
from tests.support.humanml3d_folder import write_folder

DEBUG = "move_in_2d:debug"
CAPTIONS = "clip,caption,action\nann/a,a person hops left,hop\nbo/b,turns,turn\ncy/c,hops,hop\n"


@pytest.fixture(scope="module")
def clip(sample, body):
    return on_mean_body(sample[:92], body).resampled(20)[:60]


@pytest.fixture(scope="module")
def folder(clip, tmp_path_factory):
    return write_folder(tmp_path_factory.mktemp("repository") / "HumanML3D", clip)


@pytest.fixture(scope="module")
def prepared(folder, tmp_path_factory):
    return prepare("humanml3d", folder.parent, tmp_path_factory.mktemp("sets") / "a", config=DEBUG)


@pytest.fixture(scope="module")
def mixed(clip, tmp_path_factory):
    takes = tmp_path_factory.mktemp("takes")
    for name in ("ann/a.npy", "bo/b.bvh", "cy/c.npz"):
        write_motion(clip, takes / name)
    np.save(takes / "Mean.npy", np.zeros(263))
    (takes / "captions.csv").write_text(CAPTIONS)
    return takes


def assert_same_motion(found, wanted, body):
    """To 2 cm on average, in what neither a turn nor a shift over the floor changes."""

    def measures(motion):
        joints = motion[:59].joints(body)
        apart = np.linalg.norm(joints[:, :, None] - joints[:, None], axis=-1)
        return (
            apart,
            np.linalg.norm(joints - joints[0, 0], axis=-1),
            joints[..., 2] - joints[0, 0, 2],
        )

    for ours, theirs in zip(measures(found), measures(wanted), strict=True):
        assert abs(ours - theirs).mean() < 0.02


def test_humanml3d_keeps_its_texts_spans_splits_and_mirrored_copies(prepared, clip, body):
    dataset, skipped = prepared
    found = {
        split: [(c["name"], c["captions"], len(c["poses"])) for c in dataset.read(split)]
        for split in ("train", "val", "test")
    }
    assert found == {
        "train": [
            ("000000", "a man hops left.\nhop #1", 60),
            ("000000", "he lands", 30),
            ("M000000", "a man hops right.", 60),
        ],
        "val": [("000001", "a person turns", 59)],
        "test": [("000002", "someone jumps", 60), ("M000002", "someone jumps", 60)],
    }
    reasons = {"listed but not found", "too short", "unreadable caption"}
    assert reasons < skipped.counts().keys() and sum(skipped.counts().values()) == 4
    assert "000003.npy" in skipped.summary() and "000000.txt, line 5" in skipped.summary()
    whole, span, mirrored = dataset.read("train")
    np.testing.assert_array_equal(span["poses"], whole["poses"][20:50])
    for stored, wanted in (
        (whole, clip),
        (mirrored, clip.mirrored()),
        (dataset.read("val")[0], clip),
    ):
        assert_same_motion(mean_motion(stored["poses"], stored["pelvis"], 20, body), wanted, body)
    assert len(dataset.read_shared()) == 1


def test_shards_of_an_archive_with_zipped_texts_give_the_same_dataset(folder, prepared, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "HumanML3D")
    shutil.make_archive(copy / "texts", "zip", copy, "texts")
    shutil.rmtree(copy / "texts")
    archive = shutil.make_archive(tmp_path / "packed", "tar", copy)
    first, last = (
        prepare("humanml3d", archive, tmp_path / "out", config=DEBUG, shard=(number, 2)).dataset
        for number in (1, 0)
    )
    assert first is None and last.manifest == prepared.dataset.manifest


def test_humos_takes_the_same_folder(cli, folder, clip, body, tmp_path):
    status, out, _ = cli("prepare", "humanml3d", folder, "--config=humos:debug", "--out", tmp_path)
    assert status == 0 and "for humos" in out
    found = {split: humos.load_dataset(tmp_path, split) for split in ("train", "val", "test")}
    assert [len(clips) for clips in found.values()] == [2, 1, 1]
    for motion, wanted in zip(found["train"], (clip, clip.mirrored()), strict=True):
        assert_same_motion(motion, wanted, body)
    with pytest.raises(InputError, match="--config chooses the model"):
        move_in_2d.load_dataset(tmp_path)


def test_a_folder_may_have_other_names_or_no_lists(tmp_path):
    for name in ("ask", "mask", "dance/my waltz"):
        (path := tmp_path / f"new_joint_vecs/{name}.npy").parent.mkdir(exist_ok=True)
        path.touch()
    with (
        pytest.warns(InputWarning, match="no train.txt"),
        found_entries(tmp_path, Skipped()) as all_,
    ):
        assert sorted(entry.sides[0].split for entry in all_) == ["test", "train", "val"]
    (tmp_path / "train.txt").write_text("gone\nmask\nDance/My waltz.npy\n")
    with found_entries(tmp_path, skipped := Skipped()) as entries:
        sides = [side for entry in entries for side in entry.sides]
    assert sides == [("dance/my waltz", "train", False), ("mask", "train", False)]
    assert skipped.counts() == {"in no split list": 1, "listed but not found": 1}
    with pytest.raises(InputError, match=r"no folder texts.*--config humos"):
        prepare("humanml3d", tmp_path, tmp_path / "out")


def test_mixed_formats_go_to_humos_without_captions(mixed, clip, body, tmp_path):
    dataset, skipped = prepare("motions", mixed, tmp_path, val_subjects="bo", test_subjects="cy")
    assert dataset.manifest["subjects"] == {"train": ["ann"], "val": ["bo"], "test": ["cy"]}
    assert sum(skipped.counts().values()) == 1 and "Mean.npy" in skipped.summary()
    for split in ("train", "val", "test"):
        assert_same_motion(humos.load_dataset(tmp_path, split)[0], clip, body)


def test_the_kinds_of_one_format_name_the_kind_for_the_others(mixed, tmp_path):
    with pytest.raises(InputError, match=r"no \.bvh file. `prepare motions` reads its \.npy"):
        prepare("bvh", mixed / "ann", tmp_path)
    with pytest.warns(InputWarning, match=r"`prepare motions` reads its \.bvh, \.npy files"):
        prepare("amass", mixed, tmp_path)
    with pytest.raises(InputError, match="is not for lpn"):
        prepare("motions", mixed, tmp_path, config="lpn:debug")


def test_a_warning_about_many_takes_comes_once_and_names_one(clip, tmp_path):
    for name in ("ann", "bo", "cy"):
        write_amass(dataclasses.replace(clip, body="smplh"), tmp_path / f"takes/{name}.npz")
    with pytest.warns(InputWarning, match=r"^ann\.npz and 2 more: .* smplh body") as caught:
        prepare("motions", tmp_path / "takes", tmp_path / "out")
    assert sum(warning.category is InputWarning for warning in caught) == 1


def test_captioned_takes_need_no_panoramas(cli, mixed, tmp_path):
    flags = "--captions", mixed / "captions.csv", "--config", DEBUG, "--source-fps", "ann=10"
    flags += "--val-subjects", "bo", "--test-subjects", "cy"
    for kind in ("motions", "staged"):
        assert cli("prepare", kind, mixed, *flags, "--out", tmp_path / kind)[0] == 0
    motions, staged = (
        (tmp_path / k / "motion_jax.json").read_text() for k in ("motions", "staged")
    )
    assert motions == staged and json.loads(motions)["frames"]["train"] == 2 * 119
    wordings = move_in_2d.load_dataset(tmp_path / "motions")[-1].captions
    assert len(set(wordings)) == 4 and all("hops right" in wording for wording in wordings)


def test_captions_may_be_a_folder_of_texts(mixed, tmp_path):
    (tmp_path / "texts/bo").mkdir(parents=True)
    (tmp_path / "texts/bo/b.txt").write_text("he turns\nhe spins\n")
    (tmp_path / "texts/b.txt").write_text("another take")
    made = prepare("motions", mixed, tmp_path / "out", captions=tmp_path / "texts", config=DEBUG)
    assert made.dataset.read("train")[0]["captions"].split("\n")[::4] == ["he turns", "he spins"]


def test_staging_takes_every_format_and_each_take_once(mixed, clip, tmp_path):
    takes = shutil.copytree(mixed, tmp_path / "takes")
    write_motion(clip, takes / "bo/b.npy")
    Image.new("RGB", (256, 128), "green").save(takes / "lawn.png")
    options = {"captions": takes / "captions.csv", "panoramas": takes, "views": 4, "shots": 8}
    options |= {"config": DEBUG, "val_subjects": (), "test_subjects": (), "mirror": False}
    dataset, _ = prepare("staged", takes, tmp_path / "out", **options)
    assert [c["name"] for c in dataset.read("train")] == ["ann/a.npy", "bo/b.bvh", "cy/c.npz"]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:No clip has a large motion", "ignore:The prompt is far")
@pytest.mark.filterwarnings("ignore:Only .* of the motion", "ignore:The person is tiny")
def test_a_model_with_no_scenes_trains_evaluates_and_generates(cli, prepared, tmp_path):
    train(load_config(DEBUG, {"data": str(prepared.dataset.path)}), tmp_path / "run")
    assert any("val" in key for row in read_metrics(tmp_path / "run") for key in row)
    status, out, error = cli("evaluate", tmp_path / "run", "--seeds=2", "--clips=2", "--json")
    assert status == 0 and "fewer than two actions" in error
    real, ours = json.loads(out)["methods"].values()
    assert real.keys() == ours.keys() and real["speed_m_s"] != ours["speed_m_s"]
    assert not {"fid", "pelvis_error_px"} & ours.keys()

    export(tmp_path / "run", tmp_path / "bundle")
    model = move_in_2d.load_move_in_2d(tmp_path / "bundle")
    alone = generate("he lands", model=model)
    for colour in ("red", "blue"):
        with pytest.warns(InputWarning, match="trained without scenes"):
            made = generate("he lands", Image.new("RGB", alone.photo.size, colour), model=model)
        np.testing.assert_array_equal(made.motion.poses, alone.motion.poses)
    assert not np.allclose(generate("hop #1", model=model).motion.poses, alone.motion.poses)
    flags = "--model", tmp_path / "bundle", "--text", "he lands", "--out", tmp_path / "a.npz"
    assert cli("generate", *flags)[0] == 0
    assert "Give --scene too" in cli("generate", *flags, "--at", "1,1")[2]
