"""Times a four-second sample of the shipped Move-in-2D, from a sentence and a photo in memory.

The peers are the same encoders in `transformers`, and PyTorch's own transformer at the denoiser's
size, run as often, with no modulation or sampler around it. Needs benchmarks/requirements.txt.
"""

import argparse
import json
import os

import jax
import numpy as np
import torch
import transformers
from PIL import Image

from benchmarks.timing import median_seconds
from motion_jax import generate
from motion_jax.assets import SAMPLE_SCENE
from motion_jax.move_in_2d import load_move_in_2d
from motion_jax.move_in_2d.scene import pictures

PROMPT = "a person walks and turns left"


def peers(config, canvas):
    names, network = config["encoders"], config["network"]
    text, scene = (transformers.AutoModel.from_pretrained(names[k]) for k in ("text", "scene"))
    tokenizer = transformers.AutoTokenizer.from_pretrained(names["text"])
    pixels = torch.tensor(np.array(canvas)).permute(2, 0, 1)[None] / 255
    sizes = network["width"], network["heads"], network["hidden"]
    layer = torch.nn.TransformerEncoderLayer(*sizes, activation="gelu", batch_first=True)
    denoiser = torch.nn.TransformerEncoder(layer, network["layers"]).eval()
    count = config["frames"] // network["frames_per_token"] + names["rows"] * names["columns"]
    tokens = torch.randn(2, count, network["width"])
    return {
        "torch_encoders": lambda: (text(**tokenizer(PROMPT, return_tensors="pt")), scene(pixels)),
        "torch_sampler": lambda: [denoiser(tokens) for _ in range(config["sampling"]["steps"])],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    model, photo = load_move_in_2d(), Image.open(SAMPLE_SCENE).resize((1920, 1080))
    canvas = pictures.on_canvas(photo).canvas

    def encode():
        return model.encoders.text([PROMPT]), model.encoders.scene([canvas])

    conditions = encode()
    runs = {
        "generate": lambda: generate(PROMPT, photo, seconds=4, model=model),
        "generate_refined": lambda: generate(PROMPT, photo, seconds=4, refine=True, model=model),
        "encoders": encode,
        "sampler": lambda: model.sample(jax.random.key(0), *conditions, np.array([80])),
    }
    with torch.inference_mode():
        seconds = median_seconds(runs | peers(model.bundle.config, canvas), 7)
    if arguments.json:
        print(json.dumps({"cores": os.cpu_count(), "seconds": seconds}))
        return
    for name, value in seconds.items():
        print(f"{name:20} {value:.3f} s")


if __name__ == "__main__":
    main()
