"""Files that ship with the package. NOTICE has their credits.

`OPEN_BODY` is the folder of the default body model, `SAMPLE_CLIP` a BVH take of jumps and turns at
30 fps, and `SAMPLE_SCENE` a photo of a lawn. Each is a `Path`.
"""

from pathlib import Path

OPEN_BODY = Path(__file__).parent / "open_body"
SAMPLE_CLIP = Path(__file__).parent / "sample.bvh"
SAMPLE_SCENE = Path(__file__).parent / "lawn.jpg"
FLOOR_FINDER = Path(__file__).parent / "floor_finder.safetensors"
SHIPPED_MODELS = {
    f"{name}:small": Path(__file__).parent / f"{name}_small"
    for name in ("humos", "lpn", "move_in_2d")
}

__all__ = ["OPEN_BODY", "SAMPLE_CLIP", "SAMPLE_SCENE"]
