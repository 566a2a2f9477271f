"""Times our skinning with all physics terms against smplx's skinning alone.

Both run forward and backward, from axis-angle poses and translation, over 4 clips of 200 frames
on one 6,890-vertex, 52-joint body, warm, on the CPU. Needs benchmarks/requirements.txt.
"""

import argparse
import json
import os
import tempfile
from pathlib import Path

import jax
import numpy as np
import torch
from smplx.lbs import lbs

from benchmarks.synthetic_body import synthetic_body
from benchmarks.timing import median_seconds
from motion_jax import body, load_body, physics

CLIPS, FRAMES, PAPER_CLIPS, FPS = 4, 200, 60, 20.0


def random_clips(clips):
    """Upright, swaying bodies near the floor, so that every loss term is active."""
    rng = np.random.default_rng(0)
    wave = np.sin(np.arange(FRAMES)[:, None, None] / 5 + rng.uniform(0, 6, (clips, 1, 22, 3)))
    poses = 0.2 * wave
    poses[:, :, 0, 0] += np.pi / 2
    translation = 0.05 * wave[:, :, 0] + [0, 0, 0.92]
    betas = rng.normal(0, 0.5, (clips, 10))
    return [array.astype(np.float32) for array in (poses, translation, betas)]


def mesh_loss(poses, translation, betas, model, parts):
    gender = np.full(len(betas), body.GENDERS.index("neutral"))
    world = body.world_rotations(poses)
    measured = physics.clip_physics(model, parts, betas, gender, world, translation, FPS)
    return sum(physics.physics_losses(measured, np.ones(poses.shape[:2], bool)).values())


def compile_ours(model, clips):
    """One forward and backward pass as a function, and its working memory in MB."""
    arguments = jax.device_put((*random_clips(clips), model, physics.cut_into_parts(model)))
    compiled = jax.jit(jax.value_and_grad(mesh_loss, (0, 1))).lower(*arguments).compile()
    memory = compiled.memory_analysis()
    size = memory.temp_size_in_bytes + memory.argument_size_in_bytes + memory.output_size_in_bytes
    return lambda: jax.block_until_ready(compiled(*arguments)), size / 1e6


def smplx_pass(arrays):
    tensors = {key: torch.tensor(value.astype(np.float32)) for key, value in arrays.items()}
    poses, translation, betas = map(torch.tensor, random_clips(CLIPS))
    poses = poses.reshape(-1, 66).requires_grad_()
    translation = translation.reshape(-1, 1, 3).requires_grad_()
    betas = betas.repeat_interleave(FRAMES, dim=0)
    tables = (
        tensors["v_template"],
        tensors["shapedirs"][..., :10].contiguous(),
        tensors["posedirs"].reshape(-1, 459).T.contiguous(),
        tensors["J_regressor"],
        torch.tensor([-1, *arrays["kintree_table"][0, 1:].tolist()]),
        tensors["weights"],
    )

    def run():
        vertices, _ = lbs(betas, torch.nn.functional.pad(poses, (0, 90)), *tables)
        return torch.autograd.grad((vertices + translation).sum(), (poses, translation))

    return run


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--repeats", type=int, default=7)
    options = parser.parse_args()
    jax.config.update("jax_platforms", "cpu")

    arrays = synthetic_body()
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder) / "neutral.npz", **arrays)
        model = load_body(folder)
    passes = {
        "smplx": smplx_pass(arrays),
        "correctives": compile_ours(model, CLIPS)[0],
        "plain": compile_ours(model.replace(pose_directions=None), CLIPS)[0],
    }
    seconds = median_seconds(passes, options.repeats)
    results = {
        **{f"seconds_{name}": value for name, value in seconds.items()},
        "speedup_correctives": seconds["smplx"] / seconds["correctives"],
        "speedup_plain": seconds["smplx"] / seconds["plain"],
        "paper_batch_mb": compile_ours(model, PAPER_CLIPS)[1],
        "cores": os.cpu_count(),
    }
    lines = (f"{name:22}{value:.4g}" for name, value in results.items())
    print(json.dumps(results) if options.json else "\n".join(lines))


if __name__ == "__main__":
    main()
