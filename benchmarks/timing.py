"""What the benchmarks have in common."""

import statistics
import time


def all_seconds(passes, repeats):
    """The passes take turns, so that a busy spell slows all alike. The first round warms up."""
    seconds = {name: [] for name in passes}
    for _ in range(repeats + 1):
        for name, run in passes.items():
            start = time.perf_counter()
            run()
            seconds[name].append(time.perf_counter() - start)
    return {name: times[1:] for name, times in seconds.items()}


def median_seconds(passes, repeats):
    return {name: statistics.median(times) for name, times in all_seconds(passes, repeats).items()}


def spread(values):
    if len(values) == 1:
        return f"{values[0]:.2f} (one run)"
    return f"{statistics.median(values):.2f} ({min(values):.2f} to {max(values):.2f})"
