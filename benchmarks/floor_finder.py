"""Fits the floor finder that ships with the package, and scores it on places that it has not seen.

    python -m benchmarks.floor_finder panoramas/ floor_finder.safetensors

An existing file is only scored.
"""

import argparse
from pathlib import Path

import numpy as np
import safetensors.numpy
from flax.traverse_util import flatten_dict, unflatten_dict

from benchmarks.directing.photos import FLOORS, PLACES
from motion_jax.move_in_2d import load_move_in_2d
from motion_jax.move_in_2d.floor.fitting import draw_examples, fit, scores


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("panoramas", type=Path)
    parser.add_argument("weights", type=Path)
    options = parser.parse_args()
    encoders, paths = load_move_in_2d().encoders, sorted(options.panoramas.glob("*.jpg"))
    if not options.weights.exists():
        own = [path for path in paths if path.stem not in PLACES["val"] | PLACES["test"]]
        params = flatten_dict(fit(draw_examples(own, FLOORS, 1800, encoders, True)), sep="/")
        safetensors.numpy.save_file({k: np.asarray(v) for k, v in params.items()}, options.weights)
    params = unflatten_dict(safetensors.numpy.load_file(options.weights), sep="/")
    for split, places in PLACES.items():
        own = [path for path in paths if path.stem in places]
        print(split, scores(params, draw_examples(own, FLOORS, 200, encoders, False)))


if __name__ == "__main__":
    main()
