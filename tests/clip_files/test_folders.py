"""Folders of clips, and parts of clips, through the commands and through Python."""

import csv
import errno
import json
import os
import pickle
import shutil
import threading
from pathlib import Path

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from motion_jax import (
    InputError,
    InputWarning,
    convert_files,
    read_motion,
    retarget_files,
    score,
    score_files,
    write_clips,
    write_motion,
)
from motion_jax.assets import OPEN_BODY, SAMPLE_CLIP
from motion_jax.clip_files.outcomes import for_each_overlapped
from motion_jax.files.alongside import finished, started
from motion_jax.formats import read_bvh, write_bvh
from tests.support.amass_tree import write_take


@pytest.fixture(autouse=True)
def takes(tmp_path, monkeypatch, sample):
    monkeypatch.chdir(tmp_path)
    write_motion(sample[:6], "takes/a.npz")
    write_motion(sample[60:69], "takes/more/b.v2.BVH")
    Path("takes/notes.txt").write_text("no clip")
    Path("takes/._a.npz").write_text("macOS's")


def files_in(folder):
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob("[!.]*.*"))


def rows_of(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return {row.pop("clip"): row for row in csv.DictReader(file)}


@pytest.mark.parametrize(
    "command", ["convert takes out", "retarget takes --out out --method scale --no-refine"]
)
def test_a_folder_is_mirrored_and_bad_files_are_listed_at_the_end(cli, command, sample):
    Path("takes/0.bvh").write_text("no skeleton")
    Path("takes/more/a.npz").write_bytes(b"")
    Path("takes/gone.npz").symlink_to("nowhere")
    status, out, errors = cli(*command.split())
    assert status == 1 and files_in("out") == ["a.npz", "more/b.v2.npz"]
    assert [line.partition(":")[0] for line in out.splitlines()[:2]] == [
        "out/a.npz",
        "out/more/b.v2.npz",
    ]
    progress, _, failures = errors.partition("motion-jax: error: 3 of 5 files failed:\n")
    assert "5/5" in progress and "5/5" not in out
    named = [line.split()[0].rstrip(":,") for line in failures.splitlines()]
    assert named == ["takes/0.bvh", "takes/gone.npz", "takes/more/a.npz"]
    assert_allclose(read_motion("out/more/b.v2.npz").poses, sample[60:69].poses, atol=1e-3)


def test_python_gets_results_and_failures_by_name():
    Path("takes/bad.bvh").write_text("")
    outcomes = convert_files("takes", "out", format=".GLB", fps=15)
    assert {name: (one["out"], one["frames"]) for name, one in outcomes.results.items()} == {
        "a.npz": (Path("out/a.glb"), 3),
        "more/b.v2.BVH": (Path("out/more/b.v2.glb"), 5),
    }
    assert list(outcomes.failures) == ["bad.bvh"]
    with pytest.raises(InputError, match="1 of 3 files failed"):
        outcomes.check()
    with pytest.raises(InputError, match=r"^takes/bad\.bvh"):
        convert_files("takes/bad.bvh", "out")
    assert list(score_files("out").results) == ["a.glb", "more/b.v2.glb"]
    Path("empty").mkdir()
    with pytest.raises(InputError, match=r"empty holds no \.bvh"):
        score_files("empty")


def test_namesakes_keep_their_suffixes_and_find_their_sources_again(sample):
    write_motion(sample[:3], "takes/A.bvh")
    with pytest.warns(InputWarning, match=r"their results are A\.bvh\.npz and a\.npz\.npz"):
        convert_files("takes", "out").check()
    assert [len(read_motion(f"out/{name}")) for name in files_in("out")] == [3, 6, 9]
    outcomes = score_files("out", source="takes")
    assert not outcomes.failures and len(outcomes.results) == 3


@pytest.mark.filterwarnings("ignore:.*share a name")
def test_no_result_replaces_another_or_an_input(sample):
    write_motion(sample[:3], "takes/a.bvh")
    write_motion(sample[:4], "takes/a.bvh.npz")
    failures = convert_files("takes", "out").failures
    assert list(failures) == ["a.bvh.npz"] and "the result of takes/a.bvh" in failures["a.bvh.npz"]
    assert len(read_motion("out/a.bvh.npz")) == 3

    write_motion(sample[:2], "takes/more/more/c.npz")  # whose result would be takes/more/c.npz
    write_motion(sample[:7], "takes/more/c.npz")
    failures = convert_files("takes/more", "takes").failures
    assert list(failures) == ["more/c.npz"] and "also an input" in failures["more/c.npz"]
    assert len(read_motion("takes/more/c.npz")) == 7


def test_output_inside_the_input_is_not_read_again(cli):
    for _ in range(2):
        assert cli("convert", "takes", "takes/out")[0] == 0
        assert files_in("takes/out") == ["a.npz", "more/b.v2.npz"]
    assert list(score_files("takes").results) == ["a.npz", "more/b.v2.BVH"]
    assert len(score_files("takes/out", source="takes").results) == 2
    with pytest.raises(InputError, match="takes/more holds inputs"):
        convert_files("takes", "takes/more")


def test_a_folder_that_cannot_be_opened_is_not_passed_over_in_silence(monkeypatch):
    def scandir(path, real=os.scandir):
        if Path(path).name == "more":
            raise PermissionError(errno.EACCES, "Permission denied", path)
        return real(path)

    monkeypatch.setattr(os, "scandir", scandir)
    with pytest.warns(InputWarning, match="takes/more may not be read"):
        assert list(score_files("takes").results) == ["a.npz"]


def test_the_body_is_an_input_too():
    shutil.copy(OPEN_BODY / "open_neutral.npz", "neutral.npz")
    with pytest.raises(InputError, match="also an input"):
        convert_files("takes/a.npz", "neutral.npz", body="neutral.npz")


def test_each_warning_names_its_file(cli, sample):
    glitched = sample[:9].raised(0)
    glitched.translation[4, 2] -= 0.9
    for name in ("x", "y"):
        write_take(Path(f"odd/{name}.npz"), glitched)
    status, _, errors = cli("retarget", "odd", "--out", "out", "--method", "copy", "--no-refine")
    assert status == 0
    for name in ("x", "y"):
        assert errors.count(f"warning: odd/{name}.npz: The motion is for the smplh body") == 1
        assert errors.count(f"warning: odd/{name}.npz: The body leaps") == 1


def test_the_table_has_a_row_of_scores_for_each_good_clip(cli, sample):
    for name in ("=1+1.npz", "-a.npz", 'café, "b"; c.npz'):
        write_motion(sample[:1], f"takes/{name}")
    Path("takes/bad.npz").write_text("")
    status, out, _ = cli("score", "takes", "--out", "scores.csv")
    rows = rows_of("scores.csv")
    assert status == 1
    assert list(rows) == ["./-a.npz", "./=1+1.npz", "a.npz", 'café, "b"; c.npz', "more/b.v2.BVH"]
    for name, row in rows.items():
        assert {k: float(v) if v else None for k, v in row.items()} == score(f"takes/{name}")

    skate = np.mean([float(rows[name]["foot_skate_cm_s"]) for name in ("a.npz", "more/b.v2.BVH")])
    assert out.split("\n\n")[0].splitlines()[-1].split()[::8] == ["mean", f"{skate:.2f}"]
    printed = json.loads(cli("score", "takes", "--json")[1])
    assert printed["mean"]["foot_skate_cm_s"] == pytest.approx(skate)
    assert printed["clips"]["a.npz"] == json.loads(cli("score", "takes/a.npz", "--json")[1])
    assert list(printed["failures"]) == ["bad.npz"]


def test_sources_are_matched_by_name_and_never_guessed(sample):
    write_motion(sample[:6].raised(0.1), "made/A.bvh")
    write_motion(sample[60:69], "made/b.v2.npz")
    for path in ("made/lone.npz", "made/c.npz", "made/x/c.npz", "takes/x/c.npz", "takes/y/c.npz"):
        write_motion(sample[:2], path)
    outcomes = score_files("made", source="takes")
    assert list(outcomes.results) == ["A.bvh", "b.v2.npz", "x/c.npz"]
    assert outcomes.results["A.bvh"]["float_cm"] == pytest.approx(10, abs=2)
    assert "may be takes/x/c.npz or takes/y/c.npz" in outcomes.failures["c.npz"]
    assert "no source named lone" in outcomes.failures["lone.npz"]


@pytest.mark.parametrize(
    ("flags", "frames"),
    [
        ("--start 0.5 --end 1", slice(15, 30)),
        ("--start 0.51", slice(15, 45)),
        ("--end 0.001", slice(1)),
        ("--start 1 --end 1e300", slice(30, 45)),
    ],
)
def test_start_and_end_are_seconds(cli, sample, flags, frames):
    write_motion(sample[:45], "whole.npz")
    assert cli("convert", "whole.npz", "part.npz", *flags.split())[0] == 0
    assert_allclose(read_motion("part.npz").poses, sample[:45][frames].poses, atol=1e-6)


def test_retarget_score_and_view_cut_alike(cli, sample):
    write_motion(sample[:45], "whole.npz")
    cut, plain = ("--start", 1, "--end", 1.2), ("--method", "copy", "--no-refine")
    assert cli("retarget", "whole.npz", "--out", "part.npz", *plain, *cut)[0] == 0
    assert_allclose(read_motion("part.npz").poses, sample[30:36].poses, atol=1e-6)
    for clip in ("whole.npz", "part.npz"):
        scores = json.loads(cli("score", clip, "--source", "whole.npz", "--json", *cut)[1])
        assert scores == pytest.approx(score("part.npz"), abs=1e-3)
    assert cli("view", "whole.npz", "--out", "cut.png", "--start", 1, "--end", 1.03)[0] == 0
    write_clips({"whole": read_motion("whole.npz")[30:31]}, "sliced.png")
    assert Path("cut.png").read_bytes() == Path("sliced.png").read_bytes()


def test_a_rigs_fingers_follow_the_part_that_was_cut():
    take = read_bvh(SAMPLE_CLIP)[:40]  # Its first frame is a calibration pose.
    finger = take.skeleton.names.index("LThumb")
    angles = np.linspace(0, 1, 40)
    take.rotations[:, finger] = [
        [[np.cos(a), -np.sin(a), 0], [np.sin(a), np.cos(a), 0], [0, 0, 1]] for a in angles
    ]
    write_bvh(take, "take.bvh")
    shutil.copy("take.bvh", "rig.bvh")
    convert_files("take.bvh", "a.bvh", rig="rig.bvh", start=1, fps=15)
    retarget_files("take.bvh", "b.bvh", rig="rig.bvh", start=1, method="copy", refine=False)
    for name, step in (("a.bvh", 2), ("b.bvh", 1)):
        found = read_bvh(name).rotations[:, finger]
        assert_allclose(found, take.rotations[31::step, finger], atol=2e-3)


def test_a_npy_is_written_as_the_flags_say(cli, sample):
    for flags, options, told in [
        ("--format npy", {}, "4 frames at 20 fps"),
        ("--format npy --fps 30", {"fps": 30}, "6 frames at 30 fps"),
        ("--features", {"features": True}, "4 frames at 20 fps"),
        ("--smpl-joints", {"smpl_joints": True}, "4 frames at 20 fps"),
    ]:
        assert f"out/a.npy: {told}" in cli("convert", "takes", "out", *flags.split())[1]
        write_motion("takes/a.npz", "expected.npy", **options)
        assert_allclose(np.load("out/a.npy"), np.load("expected.npy"), atol=1e-3)
    plain = ("--method", "copy", "--no-refine")
    assert cli("retarget", "takes", "--out", "out", "--features", *plain)[0] == 0
    assert np.load("out/a.npy").shape == (3, 263)


def test_track_picks_from_the_source_of_a_result(cli, sample):
    people = {
        person: {"poses": clip.poses.reshape(6, 66), "trans": clip.translation, "fps": 30}
        for person, clip in ((3, sample[:6]), (7, sample[60:66]))
    }
    Path("two.pkl").write_bytes(pickle.dumps(people))
    plain = ("--method", "copy", "--no-refine")
    assert cli("retarget", "two.pkl", "--out", "one.npz", "--track", 7, *plain)[0] == 0
    assert_allclose(read_motion("one.npz").poses, sample[60:66].poses, atol=1e-5)
    for track, is_its_source in ((7, True), (3, False)):
        out = cli("score", "one.npz", "--source", "two.pkl", "--track", track, "--json")[1]
        assert (json.loads(out)["pose_deg"] < 0.1) == is_its_source
    # --fps only resamples a .pkl that is not from 4D-Humans.
    assert "3 frames at 15 fps" in cli("convert", "two.pkl", "a.npz", "--fps", 15)[1]


@pytest.mark.slow
def test_a_folder_compiles_no_more_than_its_first_clip(sample):
    programs = []

    def count(event, seconds, fun_name="", **_):  # It comes before any look into the disk's cache.
        if event == "/jax/core/compile/jaxpr_to_mlir_module_duration":
            programs.append(fun_name)

    def compiled_for(clips, out):
        programs.clear()
        convert_files(clips, f"converted/{out}").check()
        retarget_files(clips, f"short/{out}", height=1.6).check()
        score_files(f"short/{out}", source=clips).check()
        return list(programs)

    write_motion(sample[:130].resampled(24), "takes/long.npz")
    write_motion(sample[:1], "takes/pose.npz")
    write_bvh(read_bvh(SAMPLE_CLIP)[:40], "takes/foreign.bvh")
    write_motion(sample[:12], "first/a.npy")
    write_motion(sample[:110], "takes/joints.npy")
    write_motion(sample[:30], "takes/features.npy", features=True)
    jax.monitoring.register_event_duration_secs_listener(count)
    try:
        first, rest = compiled_for("first", "1"), compiled_for("takes", "2")
        jax.jit(lambda x: x)(1)
    finally:
        jax.monitoring.unregister_event_duration_listener(count)
    assert len(first) == len(set(first)) and rest == []
    assert programs == ["jit(<lambda>)"]  # The count would have seen one.


@pytest.mark.parametrize("long_seconds", [60, 0])
def test_a_folder_is_retargeted_as_each_of_its_files_is(sample, monkeypatch, long_seconds):
    monkeypatch.setattr("motion_jax.clip_files.retargeting._LONG_SECONDS", long_seconds)
    Path("takes/b.npz").write_text("no clip")
    for name, start in zip("cde", (100, 200, 300), strict=True):
        write_motion(sample[start : start + 9], f"takes/{name}.npz")
    outcomes = retarget_files("takes", "out", height=1.6, method="scale")
    assert list(outcomes.failures) == ["b.npz"]
    assert list(outcomes.results) == ["a.npz", "c.npz", "d.npz", "e.npz", "more/b.v2.BVH"]
    for name, result in outcomes.results.items():
        (alone,) = retarget_files(
            f"takes/{name}", "one.npz", height=1.6, method="scale"
        ).results.values()
        assert result | {"out": alone["out"]} == alone
        assert (read_motion(result["out"]).poses == read_motion("one.npz").poses).all()


def test_later_files_are_solved_at_once_and_finished_in_their_order(monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    c_is_done, threads = threading.Event(), set()

    def begin(path):
        threads.add(threading.get_ident())
        jobs = {"a": list, "b": lambda: c_is_done.wait(60), "c": c_is_done.set, "d": fail}
        return started(jobs[path.name])

    def fail():
        raise InputError("It is bad.")

    def finish(path, solved):
        threads.add(threading.get_ident())
        return solved

    outcomes = for_each_overlapped(Path(), {n: Path(n) for n in "abcd"}, begin, finish, "Trying")
    assert list(outcomes.results.items()) == [("a", []), ("b", True), ("c", None)]
    assert list(outcomes.failures) == ["d"] and threads == {threading.get_ident()}


def test_a_result_is_written_before_another_file_is_begun(monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 4)
    events = []

    def begin(path):
        return finished(lambda: events.append(path.name))

    def finish(path, _):
        events.append(path.name.upper())

    for_each_overlapped(Path(), {n: Path(n) for n in "abcd"}, begin, finish, "Trying")
    assert "".join(events) == "aAbBcCdD"
