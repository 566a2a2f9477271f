"""The whole pipeline on the bundled take: prepare, train, retarget, draw and score."""

from pathlib import Path

from motion_jax.assets import SAMPLE_CLIP
from motion_jax.body.loading import OPEN, load_body
from motion_jax.body.size import betas_for
from motion_jax.formats.clips import read_motion
from motion_jax.humos.dataset import prepare_bvh
from motion_jax.humos.inference import load_humos, retarget
from motion_jax.models import train
from motion_jax.outputs import write_motion
from motion_jax.physics.metrics import Scores, score
from motion_jax.render.strip import write_strip
from motion_jax.training.config import load_config

# Gender, height in metres and mass in kilograms.
BODIES = {"short_heavy": ("female", 1.52, 85.0), "tall_thin": ("male", 1.95, 70.0)}
PICTURE = "strip.png"
_SHOWN_SECONDS = 6


def run_demo(out: Path, steps: int) -> dict[str, Scores]:
    """Writes a dataset, a run, the clips and a picture into `out`. Returns each clip's scores."""
    body = load_body(OPEN)
    prepare_bvh([SAMPLE_CLIP], out / "dataset", body)
    settings = {"data": out / "dataset", "body": OPEN, "steps": steps, "batch_size": 8}
    settings |= {"log_every": 50, "checkpoint_every": 1000, "autoencoder_fraction": 0.9}
    settings |= {"network.latent": 96, "network.hidden": 192, "network.dropout": 0}
    train(load_config("humos:debug", settings), out / "run")

    model = load_humos(out / "run", body)
    source = read_motion(SAMPLE_CLIP, body)
    motions, titles = {"source": source}, ["source"]
    for name, (gender, height, mass) in BODIES.items():
        motions[name] = retarget(source, model, betas_for(body, gender, height, mass), gender)
        titles.append(f"{gender}, {height} m, {mass:.0f} kg")
    for name, motion in motions.items():
        for suffix in (".npz", ".bvh"):
            write_motion(motion, out / f"{name}{suffix}", body)
    shown = (motion[: int(_SHOWN_SECONDS * motion.fps)] for motion in motions.values())
    write_strip(dict(zip(titles, shown, strict=True)), body, out / PICTURE)
    return {name: score(motion, body, source) for name, motion in motions.items()}
