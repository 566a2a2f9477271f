"""LPN-FiLM, with the experts' outputs blended in place of their weights."""

import torch
from torch import nn
from torch.nn import functional

from benchmarks.peers.weights import linear, tensors
from motion_jax.lpn.loss import make_clips, make_samples


class Peer(nn.Module):
    def __init__(self, config, variables, character):
        super().__init__()
        sizes, statistics = config["network"], variables["statistics"]
        inputs, outputs = len(statistics["input_mean"]), len(statistics["output_mean"])
        filters, hidden, rate = sizes["style_filters"], sizes["hidden"], sizes["dropout"]
        self.count, self.parents = sizes["experts"], list(character.parents)
        self.generator = nn.Sequential(
            *_convolution(inputs - 48, filters, sizes["style_width"]),
            *_convolution(filters, filters, sizes["style_width"]),
        )
        self.wide = nn.Linear(60 * filters, sizes["style_hidden"])
        self.film, self.dropout = nn.Linear(sizes["style_hidden"], 4 * hidden), nn.Dropout(rate)
        self.gate = nn.ModuleList(map(nn.Linear, (8, 32, 32), (32, 32, self.count)))
        widths = [self.count * width for width in (hidden, hidden, outputs)]
        self.experts = nn.ModuleList(map(nn.Linear, (inputs, hidden, hidden), widths))
        for name, table in tensors(statistics).items():
            self.register_buffer(name, table, persistent=False)
        self.load_state_dict(self.convert(variables["params"]))

    @staticmethod
    def convert(params):
        generator = params["generator"]
        state = linear("wide", generator["Dense_0"]) | linear("film", generator["Dense_1"])
        for depth in range(2):
            state |= linear(f"generator.{3 * depth}", generator[f"Conv_{depth}"])
        for depth in range(3):
            experts = params[f"layers_{depth}"]
            state |= linear(f"experts.{depth}", experts | {"bias": experts["bias"].ravel()})
            state |= linear(f"gate.{depth}", params[f"gate_{depth}"])
        return tensors(state)

    @staticmethod
    def inputs(character, batch):
        """Features are handed over ready, though our step computes them from joint angles."""
        x, phases, y = (part[:, 0] for part in make_samples(character, "lpn", batch))
        given = {"x": x, "phases": phases, "y": y, "clips": make_clips(character, batch)}
        return {name: tensor.float() for name, tensor in tensors(given).items()}

    def bones(self, output):
        positions = output[:, 24 : 24 + 12 * len(self.parents)].unflatten(1, (-1, 12))[..., :3]
        return (positions[:, 1:] - positions[:, self.parents[1:]]).norm(dim=-1)

    def forward(self, x, phases, y, clips):
        clips = (clips - self.input_mean[48:]) / self.input_std[48:]
        style = self.wide(self.generator(clips.mT).mT.flatten(1)).relu()
        film = self.film(self.dropout(style)).chunk(4, -1)
        blend = (phases - self.gate_mean) / self.gate_std
        for layer, activation in zip(self.gate, (functional.elu,) * 2 + (_softmax,), strict=True):
            blend = activation(layer(self.dropout(blend)))
        h = (x - self.input_mean) / self.input_std
        for depth, layer in enumerate(self.experts):
            h = (blend[:, None] @ layer(self.dropout(h)).unflatten(1, (self.count, -1)))[:, 0]
            if depth < 2:
                std, mean = torch.std_mean(h, -1, keepdim=True)
                h = functional.elu(
                    film[2 * depth] * (h - mean) / (std + 1e-6) + film[2 * depth + 1]
                )
        stretch = self.bones(h * self.output_std + self.output_mean) - self.bones(y)
        error = functional.mse_loss(h, (y - self.output_mean) / self.output_std)
        return error + stretch.abs().sum(1).mean() / len(self.parents)


def _convolution(inputs, filters, width):
    return nn.Conv1d(inputs, filters, width, padding=width // 2), nn.ReLU(), nn.MaxPool1d(2)


def _softmax(logits):
    return logits.softmax(-1)
