"""Times each `paper` train step against PyTorch's, eager and compiled, and compares the results.

    python -m benchmarks.train_step [MODEL ...] [--json]

A step is the loss, its gradient and the optimiser, with dropout and any EMA, on a batch that is
already on the device. With a GPU it uses the papers' batches, TF32, and for Move-in-2D bfloat16.
Needs benchmarks/requirements.txt.
"""

import argparse
import copy
import json
import os
import sys

import jax
import numpy as np
import torch

from benchmarks.peers.matches import MATCHES, disagreement
from benchmarks.timing import all_seconds
from motion_jax.files.memory import keep_freed_memory
from motion_jax.training.planning.chips import peak_flops
from motion_jax.training.planning.flops import step_flops
from motion_jax.training.sharding import BatchSharding, make_mesh, replicate
from motion_jax.training.step import initial_state, jit_train_steps, loss_argument

CPU_BATCHES = {"humos": 8, "lpn": 32, "move_in_2d": 8}  # At 60 clips, PyTorch keeps 19 GB.
COMPARED_BATCH = 2


def our_steps(match, count):
    """A function that takes `count` steps, in dispatches as long as the config's."""
    stage, mesh = match.task.stages[-1], make_mesh(jax.devices()[:1])
    length = min(match.config["steps_per_dispatch"], count)
    layout = BatchSharding(mesh, match.config["batch_size"])
    batches = layout.place([match.batch] * length, layout.marks(layout.batch_size))
    state = replicate(initial_state(match.task, match.variables), mesh)
    loss, key = replicate(loss_argument(stage), mesh), jax.random.key(0)
    steps = jit_train_steps(match.task, stage, state, mesh)

    def run():
        nonlocal state
        with jax.set_mesh(mesh):
            for done in range(0, count, length):
                stop = min(done + length, count)
                state, progress = steps(state, loss, batches, key, done, stop)
        assert progress.done == count and jax.numpy.isfinite(progress.metrics["loss"])

    return run


def torch_steps(match, count, device, compiling=None):
    """`compiling` is "whole", with CUDA graphs on a GPU, or "regions", which takes less long."""
    config, peer = match.config, copy.deepcopy(match.peer).to(device).train()
    inputs = {name: tensor.to(device) for name, tensor in match.inputs.items()}
    parameters, decay = list(peer.parameters()), config.get("ema_decay")
    average = [parameter.detach().clone() for parameter in parameters] if decay else None
    optimizer = torch.optim.AdamW(
        parameters, config["learning_rate"], weight_decay=config["weight_decay"], fused=True
    )
    forward = peer
    if compiling == "regions" and hasattr(peer, "compile_regions"):
        peer.compile_regions(dynamic=False)
    elif compiling:
        forward = torch.compile(peer, mode="reduce-overhead" if device == "cuda" else None)

    def run():
        for _ in range(count):
            torch.compiler.cudagraph_mark_step_begin()
            with torch.autocast(device, torch.bfloat16, enabled=config["bfloat16"]):
                loss = forward(**inputs)
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            if average:
                with torch.no_grad():
                    torch._foreach_lerp_(average, parameters, 1 - decay)
        assert loss.isfinite()

    return run


def large_product(device, is_bfloat16=False):
    """A pass that shows what the device can do, and its FLOPs."""
    side = 2048 if device == "cpu" else 8192
    square = jax.random.normal(jax.random.key(0), (side, side), "bfloat16" if is_bfloat16 else "f4")
    return lambda: [square @ square for _ in range(8)][-1].block_until_ready(), 16 * side**3


def timed_match(name, device):
    """The model as it is timed there, and the number of steps in a pass."""
    if device == "cpu":
        return MATCHES[name]({"batch_size": CPU_BATCHES[name]}), 1
    overrides = {"bfloat16": name == "move_in_2d", "full_precision": False}
    return MATCHES[name](overrides), 19 if name == "lpn" else 3


def measure(name, device, repeats, compiling):
    match, count = timed_match(name, device)
    product, product_flops = large_product(device, match.config["bfloat16"])
    passes = {
        "ours": our_steps(match, count),
        "eager": torch_steps(match, count, device),
        "compiled": torch_steps(match, count, device, compiling),
    }
    rounds = all_seconds(passes | {"product": product}, repeats)
    seconds = {key: np.median(rounds[key]) / count for key in passes}
    speedups = np.divide(rounds[min(("eager", "compiled"), key=seconds.get)], rounds["ours"])
    flops = step_flops(match.task.stages[-1], match.variables, match.config["batch_size"])
    rate, peak = flops / seconds["ours"], peak_flops(jax.devices()[0].device_kind)
    return {
        "batch_size": match.config["batch_size"],
        **{f"seconds_{key}": value for key, value in seconds.items()},
        "speedup": np.median(speedups),
        "speedup_least": speedups.min(),
        "speedup_most": speedups.max(),
        "gflops_per_second": rate / 1e9,
        "share_of_matmul_rate": rate * np.median(rounds["product"]) / product_flops,
        **({"mfu": rate / peak} if peak else {}),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("models", nargs="*", metavar="MODEL", help=", ".join(MATCHES))
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument("--time-only", action="store_true", help="do not compare the results")
    parser.add_argument(
        "--regions", action="store_true", help="on a CPU, PyTorch compiles each kind of layer once"
    )
    parser.add_argument("--stock-malloc", action="store_true", help="unlike `motion-jax train`")
    options = parser.parse_args()
    if not options.stock_malloc:
        keep_freed_memory()  # PyTorch gains from it too.
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # PyTorch needs the GPU's memory too.
    device = "cuda" if jax.default_backend() == "gpu" else "cpu"
    if torch.cuda.is_available() != (device == "cuda"):
        parser.error("Only one of JAX and PyTorch sees a GPU. Install both for CUDA.")
    compiling = "regions" if options.regions and device == "cpu" else "whole"
    print(f"On {jax.devices()[0].device_kind}. PyTorch compiles: {compiling}", file=sys.stderr)
    if device == "cuda":
        torch.backends.cudnn.benchmark = True
        torch.set_float32_matmul_precision("high")  # TF32, which is JAX's default there.
    results = {}
    for name in options.models or MATCHES:
        results[name] = measure(name, device, options.repeats, compiling)
        if not options.time_only:
            results[name] |= disagreement(MATCHES[name]({"batch_size": COMPARED_BATCH}))
        torch.cuda.empty_cache()
        if not options.json:
            print(
                name, *(f"  {key:22}{value:.4g}" for key, value in results[name].items()), sep="\n"
            )
    if options.json:
        print(
            json.dumps(results | {"device": jax.devices()[0].device_kind, "cores": os.cpu_count()})
        )


if __name__ == "__main__":
    main()
