import dataclasses
import json

import chex
import jax
import numpy as np
import pytest
from PIL import Image

from motion_jax import InputError, export, generate, load_config, train
from motion_jax.formats.amass import write_amass
from motion_jax.move_in_2d import generate_many, load_move_in_2d
from motion_jax.move_in_2d.config import MoveIn2dConfig
from motion_jax.move_in_2d.data.batches import Shots
from motion_jax.move_in_2d.data.staged import staged_sample
from motion_jax.move_in_2d.evaluation.cases import held_out_shots, results_in
from motion_jax.move_in_2d.task import make_task
from motion_jax.training.runs.metric_log import read_metrics
from tests.support.batches import batch_of

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "debug"
    keys = {"steps": 60, "learning_rate": 0.02, "checkpoint_every": 30, "sample_every": 60}
    train(load_config("move_in_2d:debug", keys), folder)
    return folder


def test_both_stages_run_and_learn(run):
    rows = read_metrics(run)
    assert [row["stage"] for row in rows] == ["all"] * 30 + ["large_motion"] * 30
    assert np.mean([row["loss"] for row in rows[20:30]]) < 0.9 * np.mean(
        [row["loss"] for row in rows[:5]]
    )


def test_the_run_draws_each_sample_in_its_scene_and_under_the_real_clip(run):
    names = [f"0000060_{kind}_{number}.png" for kind in ("poses", "scene") for number in (0, 1)]
    assert sorted(path.name for path in (run / "samples").iterdir()) == names
    assert np.asarray(Image.open(run / "samples" / names[0]).convert("L")).std() > 10


def test_the_second_stage_draws_its_pools_60_to_40(config, body):
    clips, scenes, *_ = staged_sample(config, body)
    first, second = clips["train"][:2]
    for clip, is_large in ((first, True), (second, False)):
        clip["is_large"][:], clip["is_fixed"][:], clip["text"][:] = is_large, not is_large, is_large
    shots = Shots([first, second], scenes, body, dataclasses.replace(config, batch_size=2000))
    assert shots.pooled_batch(shots.pools(), 7, np.arange(2000))["text"].mean() == pytest.approx(
        0.6, abs=0.03
    )


def test_the_grounded_losses_leave_out_padding_and_reach_the_network():
    overrides = {"representation": "grounded", "network.frames_per_token": 4}
    overrides |= {f"loss.{name}": 1 for name in ("placement", "position", "velocity", "foot")}
    task = make_task(
        load_config("move_in_2d:debug", overrides | {"network.mixes_neighbours": True})
    )
    stage, key = task.stages[0], jax.random.key(0)
    variables = jax.jit(task.init)(key)
    generator = np.random.default_rng(0)
    variables["params"] = jax.tree.map(
        lambda p: p + generator.normal(0, 0.1, p.shape), variables["params"]
    )

    @jax.jit
    def terms_and_slopes(batch):
        def terms(params):
            return stage.loss(variables | {"params": params}, batch, key, True).terms

        return jax.jvp(terms, [variables["params"]], [variables["params"]])

    batch = batch_of(stage, 0, 4) | {"present": np.arange(4) < 3}
    batch["valid"] &= np.arange(16) < 10
    terms, slopes = terms_and_slopes(batch)
    assert len(slopes) == 5 and all(abs(slope) > 1e-4 for slope in slopes.values())
    batch["motion"][:, 10:] += 1
    batch["motion"][3] += 1
    chex.assert_trees_all_close(terms_and_slopes(batch)[0], terms, rtol=1e-5)


def test_a_bundle_samples_as_its_run_and_its_stablehlo_do(run, tmp_path):
    export(run, tmp_path / "bundle", stablehlo=True)
    model, photo = load_move_in_2d(tmp_path / "bundle"), Image.new("RGB", (90, 160), "green")
    assert model.manifest["encoders"]["field_of_view"] == 60
    text, scene = model.encoders.text(["a person jumps"]), np.ones((1, 4, 1, 3), np.float32)
    key, frames = jax.random.key(3), np.array([16])
    (wanted,) = load_move_in_2d(run).sample(key, text, scene, frames)
    np.testing.assert_array_equal(model.sample(key, text, scene, frames)[0], wanted)
    program = jax.export.deserialize(bytearray((tmp_path / "bundle/model.stablehlo").read_bytes()))
    batch = {"text": text, "scene": scene, "valid": np.ones((1, 16), bool), "seed": np.uint32([3])}
    np.testing.assert_allclose(program.call(batch)["motion"][0], wanted, atol=1e-4)
    longer = model.sample(key, text, scene, np.array([40]))[0]
    assert longer.shape == (40, 147) and np.allclose(longer[:14], wanted[:14], atol=1e-4)

    made = generate("a person jumps", photo, at=(45, 150), model=model)
    np.testing.assert_allclose(made.camera.project(np.zeros(3)), (45, 150), atol=0.01)

    manifest = json.loads((tmp_path / "bundle/bundle.json").read_text())
    deeper = manifest["config"] | {"network": manifest["config"]["network"] | {"layers": 2}}
    for change, message in (({"encoders": {}}, "no usable"), ({"config": deeper}, "does not fit")):
        (tmp_path / "bundle/bundle.json").write_text(json.dumps(manifest | change))
        with pytest.raises(InputError, match=message):
            load_move_in_2d(tmp_path / "bundle")


def test_evaluate_scores_a_run_another_tool_and_asks_the_judge(cli, run, body, endpoint, tmp_path):
    assert cli("evaluate", run, "--write-pairs", tmp_path / "pairs")[0] == 0
    models = {"run": load_move_in_2d(run)}
    test = held_out_shots(models, "sample", body)
    assert len((tmp_path / "pairs/pairs.csv").read_text().splitlines()) == len(test.cases) + 1
    for case in test.cases:  # The other tool gives the real clips back.
        write_amass(case.real, tmp_path / f"other/{case.name}.npz", case.camera)
    few = held_out_shots(models, "sample", body, at_most=2)
    for case, found in zip(few.cases, results_in(tmp_path / "other", few), strict=True):
        np.testing.assert_allclose(found.motion.translation, case.real.translation)
        write_amass(case.real[:2], tmp_path / f"short/{case.name}.npz")
    with pytest.raises(InputError, match=r"lasts 0\.10 s"):
        results_in(tmp_path / "short", few)
    endpoint.replies = ['{"scene": 1, "text": 2, "quality": 3}'] * 100
    flags = "--seeds", 2, "--classifier", tmp_path / "c", "--results", tmp_path / "other"
    status, out, error = cli("evaluate", run, *flags, "--judge", endpoint.url, "--json")
    assert status == 0 and "FID needs more than 8 clips" in error
    methods = json.loads(out)["methods"]
    real, other, ours = (methods[name] for name in ("real", f"{tmp_path / 'other'}/", str(run)))
    assert other["accuracy_percent"] == real["accuracy_percent"]
    assert other["inside_percent"]["mean"] == 100 and other["pelvis_error_px"]["mean"] < 0.5
    assert other["fid"]["mean"] < 1e-3 * ours["fid"]["mean"] and ours["fid"]["interval"] > 0
    assert ours["judge_total"] == 6 and methods[f"{run}, shuffled scenes"] != ours


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("network.scene", "film"),
        ("network.heads", 3),
        ("encoders.rows", 5),
        ("loss.foot", 1),
        ("sampling.eta", 2),
    ],
)
def test_a_bad_config_names_its_key(key, value):
    with pytest.raises(InputError, match=key):
        MoveIn2dConfig.of(load_config("move_in_2d:paper", {key: value}))


def test_a_run_from_before_directions_resumes_without_them(tmp_path, capsys):
    older = {"representation": "grounded", "steps": 1, "large_motion_fraction": 0.0}
    train(load_config("move_in_2d:debug", older), tmp_path)
    stored = json.loads((tmp_path / "config.json").read_text())
    del stored["conditions"]["floor"], stored["conditions"]["known_share"]
    (tmp_path / "config.json").write_text(json.dumps(stored))
    newer = older | {"steps": 2, "conditions.floor": True, "conditions.known_share": 0.4}
    assert "known" not in train(load_config("move_in_2d:debug", newer), tmp_path)["params"]
    assert "goes on as it began" in capsys.readouterr().err
    assert not load_move_in_2d(tmp_path).config.conditions.floor


def test_the_papers_representation_takes_no_directions(run):
    with pytest.raises(InputError, match="need a grounded one"):
        generate("a person walks", then="jumps", model=run)
    first, second = generate_many("a person walks, then jumps", count=2, seed=3, model=run)
    alone = generate("a person walks, then jumps", seed=4, model=run).motion
    np.testing.assert_allclose(second.motion.poses, alone.poses, atol=1e-3)
    assert abs(first.motion.poses - alone.poses).max() > 1e-2
