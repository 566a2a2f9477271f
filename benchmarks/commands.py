"""Times whole commands, each as a process with a warm cache, beside those of an earlier commit.

    python -m benchmarks.commands [COMMAND ...] --beside bb3bb90

The two versions take turns. Each has a cache of its own, which its first run fills. `first_step`
has an empty cache every time. It is `train` on HUMOS's second stage at the paper's size, until the
first step is in the log.
"""

import argparse
import compileall
import io
import os
import signal
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

from benchmarks.timing import spread

ROOT = Path(__file__).parents[1]
SAMPLE, PHOTO = ROOT / "motion_jax/assets/sample.bvh", ROOT / "docs/generated.jpg"
_KEYS = "data=sample targets=random batch_size=8 log_every=1 autoencoder_fraction=0"
COMMANDS = {
    "convert": ["convert", "short.bvh", "out.npz"],
    "mp4": ["convert", "short.bvh", "out.mp4"],
    "retarget": [
        "retarget",
        SAMPLE,
        "--gender=female",
        "--height=1.55",
        "--mass=80",
        "--out=out.npz",
    ],
    "generate": ["generate", "--text=a person waves", "--scene", PHOTO, "--out=out.npz"],
    "first_step": ["train", "--config=humos:paper", *(f"--config.{x}" for x in _KEYS.split())],
}


def write_short_take(path, frames=90):
    """The sample's first three seconds."""
    hierarchy, _, motion = SAMPLE.read_text().partition("Frames:")
    lines = motion.splitlines()[1 : frames + 2]
    path.write_text("\n".join([f"{hierarchy}Frames: {frames}", *lines, ""]))


def checked_out(commit, folder):
    archive = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as tree:
        tree.extractall(folder, filter="data")
    return folder


def run(name, source, cache):
    """Wall seconds and peak resident MB."""
    unwanted = ("JAX_COMPILATION_CACHE_DIR", "PYTHONDONTWRITEBYTECODE")
    environment = {name: value for name, value in os.environ.items() if name not in unwanted}
    usual = Path(environment.get("XDG_CACHE_HOME") or "~/.cache").expanduser()
    environment.setdefault("HF_HOME", str(usual / "huggingface"))
    environment |= {"PYTHONPATH": str(source), "XDG_CACHE_HOME": str(cache)}
    line = [sys.executable, "-m", "motion_jax", *COMMANDS[name]]
    metrics = cache / "run/metrics.jsonl"
    line += [f"--workdir={metrics.parent}"] if name == "first_step" else []
    start, has_stepped = time.perf_counter(), False
    with (cache.parent / "log").open("w+") as log:
        process = subprocess.Popen(line, cwd=cache.parent, env=environment, stdout=log, stderr=log)
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            if has_stepped := metrics.exists() and metrics.stat().st_size > 0:
                os.kill(process.pid, signal.SIGKILL)
            time.sleep(0.005)
    _, status, usage = ended
    if status and not has_stepped:
        raise SystemExit((cache.parent / "log").read_text())
    return time.perf_counter() - start, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def report(name, beside, repeats):
    is_cold = name == "first_step"
    with tempfile.TemporaryDirectory() as scratch:
        folder, sources = Path(scratch), {"now": ROOT}
        write_short_take(folder / "short.bvh")
        if beside:
            sources[beside] = checked_out(beside, folder / "earlier")
            compileall.compile_dir(sources[beside] / "motion_jax", quiet=1)  # as pip does
        rounds = [
            [
                run(name, source, folder / f"cache_{n}_{turn * is_cold}")
                for n, source in enumerate(sources.values())
            ]
            for turn in range(repeats + (not is_cold))
        ]
    print(name)
    for version, runs in zip(sources, zip(*rounds, strict=True), strict=True):
        seconds, memory = zip(*runs[-repeats:], strict=True)
        first = "" if is_cold else f"; the first run took {runs[0][0]:.1f} s"
        print(f"  {version:10}{spread(seconds)} s, {max(memory):.0f} MB{first}", flush=True)
    if beside:
        print(f"  speed-up  {spread([b[0] / a[0] for a, b in rounds[-repeats:]])}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("commands", nargs="*", metavar="COMMAND", help=", ".join(COMMANDS))
    parser.add_argument("--beside", metavar="COMMIT")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    for name in options.commands or COMMANDS:
        report(name, options.beside, options.repeats)


if __name__ == "__main__":
    main()
