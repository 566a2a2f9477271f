"""Shows that the paper's design learns, by overfitting a narrow one on a few clips.

    python -m benchmarks.move_in_2d_overfit cmu/ panoramas/ OUT

It has the paper's representation, noise schedule, loss, conditioning and sampler. Each clip has one
caption and one scene, and is then sampled from those. OUT/curve.png has the curve. Running it again
resumes.
"""

import argparse
import csv
from pathlib import Path

import jax
import numpy as np
from matplotlib.figure import Figure

import motion_jax
from motion_jax.body.layer import pose_joints
from motion_jax.move_in_2d import MoveIn2dConfig
from motion_jax.move_in_2d.data.batches import Shots
from motion_jax.move_in_2d.data.splits import read_splits
from motion_jax.skeletons.tracking.mean_body import mean_joints
from motion_jax.training.runs.metric_log import read_metrics

CLIPS, SECONDS = 32, 4
CAPTIONS = Path(__file__).parents[1] / "configs" / "move_in_2d_captions.csv"


def make_config(out):
    config, small = map(motion_jax.load_config, ("move_in_2d:paper", "move_in_2d:small"))
    config.encoders.update(text=small.encoders.text, scene=small.encoders.scene, rows=3, columns=5)
    config.network.update(width=160, layers=3, hidden=320)
    config.update(data=str(out / "data"), frames=24 * SECONDS, batch_size=8, steps=6000)
    config.update(learning_rate=2e-3, schedule="cosine", ema_decay=0.99, large_motion_fraction=0.0)
    config.update(sample_every=0, log_every=50, checkpoint_every=2000, remat=False)
    return config


def prepare(takes, panoramas, out, config):
    """Four seconds of the first take of some rows of the shipped model's captions."""
    names, chosen = {path.stem for path in takes.rglob("*.bvh")}, {}
    with CAPTIONS.open() as file:
        for row in csv.DictReader(list(file)[1:]):
            name, span = row["clip"].split()[0], (row["span"] or "0-0").split()[0]
            start, stop = map(float, span.split("-"))
            if name in names and stop - start >= SECONDS and row["split"] == "train":
                caption = row["caption"].split(" / ")[0].removeprefix("a person ")
                chosen.setdefault(caption, [name, f"{start}-{start + SECONDS}", "train", caption])
    out.mkdir(parents=True, exist_ok=True)
    with (out / "captions.csv").open("w", newline="") as file:
        rows = [["clip", "span", "split", "caption"], *list(chosen.values())[:CLIPS]]
        csv.writer(file).writerows(rows)
    options = {"views": CLIPS, "shots": 1, "mirror": False, "panoramas": panoramas}
    motion_jax.prepare(
        "staged", [takes], out / "data", captions=out / "captions.csv", config=config, **options
    )


def errors(model, config):
    """Mean distances in cm of the sampled joints from the real ones, in camera space."""
    body, config = motion_jax.load_body(), MoveIn2dConfig.of(config)
    data = read_splits(config.data, config, body, ["train"])
    shots = Shots(data.clips["train"], data.scenes, body, config)
    size, build = next(shots.held_out(len(shots.shots)))
    batch, rest = build(np.arange(size)), mean_joints(body)
    made = model.sample(jax.random.key(0), batch["text"], batch["scene"], batch["valid"].sum(1))

    def joints(features):
        posed = config.features.posed(features, rest, config.fps, np.eye(3), np.zeros(3))
        return pose_joints(rest, *posed)[: min(map(len, made))]

    ours, real = (np.stack([joints(one) for one in clips]) for clips in (made, batch["motion"]))
    poses = [points - points[..., :1, :] for points in (ours, real)]
    apart = 100 * np.linalg.norm(poses[0][:, None] - poses[1], axis=-1).mean((2, 3))
    return {
        "clips": size,
        "nearest to their own clip": int((apart.argmin(1) == np.arange(size)).sum()),
        "joints from the pelvis, cm": round(float(apart.diagonal().mean()), 1),
        "the same from other clips": round(float(apart[~np.eye(size, dtype=bool)].mean()), 1),
        "pelvis, cm": round(100 * float(np.linalg.norm((ours - real)[:, :, 0], axis=-1).mean()), 1),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("takes", "panoramas", "out"):
        parser.add_argument(name, type=Path)
    options = parser.parse_args()
    config, run = make_config(options.out), options.out / "run"
    if not Path(config.data).exists():
        prepare(options.takes, options.panoramas, options.out, config)
    motion_jax.train(config, run)

    rows = [row for row in read_metrics(run) if "loss" in row]
    figure = Figure((5, 2.8), layout="constrained")
    axes = figure.subplots()
    axes.semilogy([row["step"] for row in rows], [row["mse"] for row in rows])
    axes.set(title="Mean squared error on the clean clip", xlabel="step")
    figure.savefig(options.out / "curve.png", dpi=100)
    model = motion_jax.load_model(run, step="latest")
    for guidance in (2.5, 1):
        print(f"guidance {guidance}:", errors(model.with_sampling(guidance=guidance), config))


if __name__ == "__main__":
    main()
