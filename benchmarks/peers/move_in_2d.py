"""Move-in-2D's DiT, with one projection for queries, keys and values, and fused attention."""

import jax
import numpy as np
import torch
from torch import nn
from torch.nn import functional

from benchmarks.peers.weights import linear, tensors
from motion_jax.move_in_2d.conditions import standard_conditions
from motion_jax.nn.normalisation import standardised
from motion_jax.training.task import row_keys


def sinusoids(values, size):
    angles = values[..., None] * 10_000 ** -(
        torch.arange(size // 2, device=values.device) / (size // 2)
    )
    return torch.cat([angles.cos(), angles.sin()], -1)


def modulated(x, shift, scale):
    return functional.layer_norm(x, x.shape[-1:], eps=1e-6) * (1 + scale) + shift


class Block(nn.Module):
    def __init__(self, width, heads, hidden):
        super().__init__()
        self.heads, self.modulation = heads, nn.Linear(width, 6 * width)
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.expand, self.contract = nn.Linear(width, hidden), nn.Linear(hidden, width)

    def forward(self, x, time, mask):
        shift, scale, gate, shift_2, scale_2, gate_2 = self.modulation(time).chunk(6, -1)
        qkv = self.qkv(modulated(x, shift, scale)).unflatten(-1, (3, self.heads, -1))
        mixed = functional.scaled_dot_product_attention(*qkv.permute(2, 0, 3, 1, 4), mask)
        x = x + gate * self.out(mixed.transpose(1, 2).flatten(2))
        wide = functional.gelu(self.expand(modulated(x, shift_2, scale_2)), approximate="tanh")
        return x + gate_2 * self.contract(wide)


class Peer(nn.Module):
    def __init__(self, config, variables, levels):
        super().__init__()
        sizes, params = config["network"], variables["params"]
        width, self.drop = sizes["width"], config["conditions"]["drop_both"]
        self.text, self.scene, self.motion = (
            nn.Linear(*params[name]["kernel"].shape) for name in ("text", "scene", "motion")
        )
        self.time = nn.Sequential(
            nn.Linear(256, width), nn.SiLU(), nn.Linear(width, width), nn.SiLU()
        )
        self.blocks = nn.ModuleList(
            Block(width, sizes["heads"], sizes["hidden"]) for _ in range(sizes["layers"])
        )
        self.modulation, self.head = nn.Linear(width, 2 * width), nn.Linear(width, 147)
        grid = torch.cartesian_prod(
            *(torch.arange(config["encoders"][k]) for k in ("rows", "columns"))
        )
        tables = {
            "levels": torch.tensor(np.asarray(levels)),
            "places": sinusoids(grid, width // 2).flatten(1),
            "frames": sinusoids(torch.arange(config["frames"]), width),
        }
        for name, table in tables.items():
            self.register_buffer(name, table, persistent=False)
        self.load_state_dict(self.convert(params))

    def compile_regions(self, **options):
        for block in self.blocks:
            block.compile(**options)

    @staticmethod
    def convert(params):
        def joined(*layers):
            return jax.tree.map(lambda *arrays: np.concatenate(arrays, -1), *layers)

        layers = {name: params[name] for name in ("text", "scene", "motion", "head")}
        layers |= {"time.0": params["Dense_0"], "time.2": params["Dense_1"]}
        layers["modulation"] = params["Norm_0"]["Dense_0"]
        for depth in range(sum(name.startswith("Block") for name in params)):
            block = params[f"Block_{depth}"]
            attention = block["Attention_0"]
            own = {
                "modulation": joined(block["Norm_0"]["Dense_0"], block["Norm_1"]["Dense_0"]),
                "qkv": joined(attention["query"], attention["key"], attention["value"]),
                "out": attention["output"],
                "expand": block["Dense_0"],
                "contract": block["Dense_1"],
            }
            layers |= {f"blocks.{depth}.{name}": layer for name, layer in own.items()}
        return tensors({k: v for item in layers.items() for k, v in linear(*item).items()})

    @staticmethod
    def inputs(statistics, levels, batch, key):
        """Standardised already. Also our noise, for comparing."""
        text, scene = standard_conditions(batch, statistics)
        clean = standardised(batch["motion"], statistics, "motion")

        def draw(key):
            for_step, for_noise, _ = jax.random.split(key, 3)
            step = jax.random.randint(for_step, (), 0, len(levels))
            return {"steps": step, "noise": jax.random.normal(for_noise, clean.shape[1:])}

        given = {"clean": clean, "valid": batch["valid"], "text": text, "scene": scene}
        return tensors(given), tensors(jax.vmap(draw)(row_keys(key, batch)))

    def forward(self, clean, valid, text, scene, steps=None, noise=None):
        if steps is None:
            steps = torch.randint(len(self.levels), (len(clean),), device=clean.device)
            noise, kept = torch.randn_like(clean), torch.rand_like(text[:, :1]) >= self.drop
            text, scene = text * kept, scene * kept[..., None, None]
        level, frames = self.levels[steps][:, None, None], clean.shape[1]
        noisy = (level.sqrt() * clean + (1 - level).sqrt() * noise) * valid[..., None]
        conditions = self.text(text)[:, None], self.scene(scene.flatten(1, 2)) + self.places
        x = torch.cat([*conditions, self.motion(noisy) + self.frames], 1)
        mask = functional.pad(valid, (x.shape[1] - frames, 0), value=True)[:, None, None]
        time = self.time(sinusoids(steps, 256))[:, None]
        for block in self.blocks:
            x = block(x, time, mask)
        predicted = self.head(modulated(x[:, -frames:], *self.modulation(time).chunk(2, -1)))
        return (((predicted - clean) ** 2).mean(-1) * valid).sum() / valid.sum()
