"""Fuzzes a reader for a while, and prints each distinct fault with the seed that repeats it.

python -m tests.fuzzing bvh --seconds 900 --first-seed 1000
"""

import argparse
import collections
import contextlib
import itertools
import signal
import sys
import tempfile
import time
import traceback

from tests.fuzzing.readers import READERS, attempt

PATIENCE = 30  # s


class Hang(BaseException):
    """No `Exception`, so that a reader cannot report it as bad input."""


def hang(*_):
    raise Hang


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("reader", choices=READERS)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    signal.signal(signal.SIGALRM, hang)
    counts, places = collections.Counter(), set()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        cases, end = READERS[options.reader](), time.monotonic() + options.seconds
        for seed in itertools.count(options.first_seed):
            signal.alarm(PATIENCE)
            try:
                counts["accepted" if attempt(cases, seed) else "refused"] += 1
            except (Exception, Hang) as error:
                counts["faults"] += 1
                frames = traceback.extract_tb(error.__traceback__)
                ours = [f for f in frames if "motion_jax" in f.filename] or frames
                if (place := f"{ours[-1].filename}:{ours[-1].lineno}") not in places:
                    places.add(place)
                    print(f"seed {seed}: {place}: {error!r:.200}", flush=True)
            if time.monotonic() > end:
                break
    signal.alarm(0)
    print(options.reader, dict(counts))
    return bool(places)


if __name__ == "__main__":
    sys.exit(main())
