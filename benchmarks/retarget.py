"""Times the default `retarget` against the clip's own duration, and against `scale` alone.

The long clip is the bundled take played forth and back for ten minutes, as a BVH file at 120 fps.
"""

import argparse
import dataclasses
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.timing import median_seconds
from motion_jax import load_body, read_motion, retarget, write_motion
from motion_jax.assets import SAMPLE_CLIP
from motion_jax.formats import read_bvh, write_bvh
from motion_jax.humos import load_humos

TARGET = {"gender": "female", "height": 1.55, "mass": 80}
REFINEMENT_STRIDE = 52  # frames at 20 fps between the seams of its windows


def warm_seconds(clip, **options):
    return median_seconds({"": lambda: retarget(clip, **TARGET, **options)}, 3)[""]


def command(source, out, cache):
    """Wall seconds and peak resident MB of the whole command, scores included."""
    flags = [f"--{key}={value}" for key, value in TARGET.items()]
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "motion_jax", "retarget", source, "--out", out, *flags],
        env=os.environ | {"XDG_CACHE_HOME": str(cache)},
        stdout=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"retarget failed on {source}")
    return time.perf_counter() - start, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def write_long_take(path, minutes, fps=120):
    """On CMU's own skeleton, so that the command has to fit it."""
    body, rig = load_body(), SAMPLE_CLIP
    write_motion(read_motion(rig, body).resampled(fps), path, body, rig)
    take = read_bvh(path)
    period = 2 * len(take) - 2
    frames = np.arange(round(minutes * 60 * fps)) % period
    frames = np.minimum(frames, period - frames)
    arrays = {key: getattr(take, key)[frames] for key in ("rotations", "translations")}
    write_bvh(dataclasses.replace(take, **arrays), path)


def seam_ratio(source, result, body):
    """The correction's acceleration where windows meet, over that elsewhere. Near 1 is seamless."""
    scaled = retarget(source, **TARGET, method="scale", refine=False)
    change = result.resampled(20).joints(body) - scaled.resampled(20).joints(body)
    bends = np.linalg.norm(np.diff(change, 2, axis=0), axis=-1).mean(-1)
    at_seams = np.arange(len(bends)) % REFINEMENT_STRIDE < 2
    return float(bends[at_seams].mean() / bends[~at_seams].mean())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--minutes", type=float, default=10)
    options = parser.parse_args()

    results = {"cores": os.cpu_count()}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        long, out = folder / "long.bvh", folder / "out.npz"
        # Made in a process of its own, since a child's peak memory starts from its parent's.
        program = (
            f"from benchmarks.retarget import *; write_long_take({str(long)!r}, {options.minutes})"
        )
        subprocess.run([sys.executable, "-c", program], cwd=Path(__file__).parents[1], check=True)
        results["first_command_seconds"], _ = command(SAMPLE_CLIP, out, folder)
        results["second_command_seconds"], _ = command(SAMPLE_CLIP, out, folder)
        compiled = set(folder.glob("motion-jax/*-cache"))
        results["long_command_seconds"], results["long_peak_mb"] = command(long, out, folder)
        results["long_compilations"] = len(set(folder.glob("motion-jax/*-cache")) - compiled)
        body = load_body()
        results["long_seam_ratio"] = seam_ratio(read_motion(long), read_motion(out), body)

    clip, model = read_motion(SAMPLE_CLIP, body), load_humos(body=body)
    results |= {
        "clip_seconds": clip.seconds,
        "default_seconds": warm_seconds(clip, model=model),
        "model_alone_seconds": warm_seconds(clip, model=model, refine=False),
        "scale_alone_seconds": warm_seconds(clip, method="scale", refine=False),
    }
    lines = (f"{name:26}{value:.4g}" for name, value in results.items())
    print(json.dumps(results) if options.json else "\n".join(lines))


if __name__ == "__main__":
    main()
