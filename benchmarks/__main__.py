"""Times all that people wait for: commands, compiled retargeting and the three train steps.

    python -m benchmarks [--beside COMMIT]

Needs benchmarks/requirements.txt. `commands`, `retarget` and `train_step` each give more detail.
"""

import argparse
import subprocess
import sys

from benchmarks import commands
from benchmarks.timing import all_seconds, spread

REPEATS = 3


def report_retargeting():
    from benchmarks.retarget import TARGET
    from motion_jax import read_motion, retarget
    from motion_jax.humos import load_humos

    clip, model = read_motion(commands.SAMPLE), load_humos()
    rounds = all_seconds({"": lambda: retarget(clip, **TARGET, model=model)}, REPEATS)[""]
    print(f"compiled retarget\n  {spread([clip.seconds / one for one in rounds])} times real time")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--beside", metavar="COMMIT", help="also time that commit's commands")
    options = parser.parse_args()
    for name in commands.COMMANDS:
        commands.report(name, options.beside, 1 if name == "first_step" else REPEATS)
    # A process of its own, since it sets up the allocator and the GPU's memory before JAX starts.
    steps = ["benchmarks.train_step", "--regions", "--time-only", f"--repeats={REPEATS}"]
    subprocess.run([sys.executable, "-m", *steps], cwd=commands.ROOT, check=True)
    report_retargeting()


if __name__ == "__main__":
    main()
