"""HUMOS's second stage: PyTorch's own transformers, `smplx` skinning, and physics on the mesh."""

import jax
import numpy as np
import torch
from smplx.lbs import lbs
from torch import nn
from torch.nn import functional

from benchmarks.peers.weights import linear, tensors
from motion_jax.body import layer
from motion_jax.humos import features
from motion_jax.humos.loss import canonical_clips
from motion_jax.humos.transformer import position_code
from motion_jax.physics import mass
from motion_jax.training.task import row_keys

FPS, GRAVITY, FEET = 20, 9.8, [7, 10, 8, 11]


class Peer(nn.Module):
    def __init__(self, config, variables, body_file):
        super().__init__()
        sizes, self.weights = config["network"], config["loss"]
        latent, identity = sizes["latent"], sizes["identity"]
        common = (sizes["heads"], sizes["hidden"], sizes["dropout"], "gelu")
        encoding = nn.TransformerEncoderLayer(latent, *common, batch_first=True)
        decoding = nn.TransformerDecoderLayer(latent + identity, *common, batch_first=True)
        self.encoder = nn.TransformerEncoder(encoding, sizes["layers"], enable_nested_tensor=False)
        self.decoder = nn.TransformerDecoder(decoding, sizes["layers"])
        self.motion, self.head = (
            nn.Linear(135, latent - identity),
            nn.Linear(latent + identity, 146),
        )
        self.source, self.target = nn.Linear(11, identity), nn.Linear(11, identity)
        self.tokens, self.dropout = (
            nn.Parameter(torch.zeros(2, latent)),
            nn.Dropout(sizes["dropout"]),
        )
        self.physics = physics
        self.parents = [-1, *body_file["kintree_table"][0, 1:].tolist()]
        tables = {
            "template": body_file["v_template"],
            "shapes": body_file["shapedirs"][..., :10],
            "correctives": body_file["posedirs"].reshape(-1, body_file["posedirs"].shape[-1]).T,
            "regressor": body_file["J_regressor"],
            "skinning": body_file["weights"],
            "encoder_code": position_code(config["frames"] + 2, latent),
            "decoder_code": position_code(config["frames"], latent + identity),
            **variables["statistics"],
        }
        for name, table in tensors(tables).items():
            self.register_buffer(name, table.float(), persistent=False)
        self.load_state_dict(self.convert(variables["params"]))

    def compile_regions(self, **options):
        for block in (*self.encoder.layers, *self.decoder.layers):
            block.compile(**options)
        self.physics = torch.compile(self.physics, **options)

    @staticmethod
    def convert(params):
        encoder, decoder = params["encoder"], params["decoder"]
        state = linear("motion", encoder["motion"]) | linear("source", encoder["identity"])
        state |= linear("target", decoder["identity"]) | linear("head", decoder["head"])
        for side in ("encoder", "decoder"):
            stack = params[side]["transformer"]["layers"]
            for depth in range(len(stack["expand"]["bias"])):
                own = _layer(jax.tree.map(lambda array, depth=depth: array[depth], stack))
                state |= {f"{side}.layers.{depth}.{name}": array for name, array in own.items()}
        return tensors(state | {"tokens": encoder["tokens"]})

    @staticmethod
    def inputs(objective, batch, key):
        """Features and masses are handed over ready, though our step computes them.
        Also our noise, for comparing."""
        world, translation = canonical_clips(objective.body, batch)
        rest = layer.shape_body(objective.body, batch["target_betas"], batch["target_gender"])
        given = {
            "motion": features.to_features(world, translation),
            "source": features.to_identity(batch["betas"], batch["gender"]),
            "target": features.to_identity(batch["target_betas"], batch["target_gender"]),
            "shares": mass.vertex_shares(objective.parts, rest.vertices),
            "areas": mass.vertex_areas(objective.parts, rest.vertices),
        }
        draw = jax.vmap(lambda key: jax.random.normal(key, (objective.network.latent,)))
        noise = np.stack([draw(row_keys(k, batch)) for k in jax.random.split(key, 8)[np.r_[1, 4]]])
        return tensors(given), tensors({"noise": noise})

    def encode(self, motion, identity, noise):
        body = self.source(identity)[:, None].expand(-1, motion.shape[1], -1)
        frames = torch.cat([self.motion(motion), body], -1)
        x = torch.cat([self.tokens.expand(len(motion), -1, -1), frames], 1) + self.encoder_code
        mean, log_variance = self.encoder(self.dropout(x))[:, :2].unbind(1)
        divergence = (log_variance.exp() + mean**2 - 1 - log_variance).mean() / 2
        return mean + (log_variance / 2).exp() * noise, divergence

    def decode(self, latent, identity):
        memory = torch.cat([latent, self.target(identity)], -1)[:, None]
        queries = self.dropout(self.decoder_code.expand(len(latent), -1, -1))
        return self.head(self.decoder(queries, memory))

    def pose(self, standardised):
        motion = standardised[..., :135] * self.motion_std + self.motion_mean
        a, b = motion[..., :132].unflatten(-1, (22, 2, 3)).unbind(-2)
        first = functional.normalize(a, dim=-1)
        second = functional.normalize(b - (first * b).sum(-1, keepdim=True) * first, dim=-1)
        return torch.stack([first, second, first.cross(second, -1)], -2), motion[..., 132:]

    def reconstruction(self, output, motion, identity):
        (world, path), (true_world, true_path) = self.pose(output), self.pose(motion)
        cosine = ((world * true_world).sum((-2, -1)) - 1) / 2
        guess, identity = output[..., 135:], identity[:, None].expand(-1, motion.shape[1], -1)
        return (
            cosine.clamp(-1 + 1e-7, 1 - 1e-7).acos().mean()
            + functional.smooth_l1_loss(path, true_path)
            + functional.smooth_l1_loss(guess[..., :10], identity[..., :10])
            + functional.smooth_l1_loss(guess[..., 10], identity[..., 10])
        )

    def skin(self, world, path, betas):
        clips, frames = path.shape[:2]
        local = torch.cat(
            [world[:, :, :1], world[:, :, self.parents[1:22]].mT @ world[:, :, 1:]], 2
        )
        fingers = torch.eye(3, device=path.device).expand(
            clips, frames, len(self.parents) - 22, 3, 3
        )
        pose = torch.cat([local, fingers], 2).flatten(0, 1)
        tables = self.template, self.shapes, self.correctives, self.regressor
        arguments = *tables, torch.tensor(self.parents), self.skinning
        posed = lbs(betas.repeat_interleave(frames, 0), pose, *arguments, pose2rot=False)
        return [points.unflatten(0, (clips, frames)) + path[:, :, None] for points in posed]

    def forward(self, motion, source, target, shares, areas, noise=None):
        if noise is None:
            noise = torch.randn(2, len(motion), self.tokens.shape[1], device=motion.device)
        betas, motion = target[:, :10], (motion - self.motion_mean) / self.motion_std
        source, target = (
            (body - self.identity_mean) / self.identity_std for body in (source, target)
        )
        latent_a, divergence_a = self.encode(motion, source, noise[0])
        on_a, on_b = self.decode(latent_a.repeat(2, 1), torch.cat([source, target])).chunk(2)
        latent_b, divergence_b = self.encode(on_b[..., :135], target, noise[1])
        terms = {
            "reconstruction": self.reconstruction(on_a, motion, source),
            "cycle": self.reconstruction(self.decode(latent_b, source), motion, source),
            "kl": divergence_a + divergence_b,
            "embedding": functional.smooth_l1_loss(latent_a, latent_b),
            **self.physics(*self.skin(*self.pose(on_b), betas), shares, areas),
        }
        return sum(self.weights[name] * term for name, term in terms.items())


def physics(vertices, joints, shares, areas):
    def mean_where(values, mask):
        return (values * mask).sum() / mask.sum().clamp(min=1)

    heights, feet = vertices[..., 2], joints[:, :, FEET]
    lowest, is_low = heights.min(-1).values, feet[..., 2] < 0.015
    slid = feet[..., :2].diff(dim=1).norm(dim=-1) * (is_low[:, 1:] & is_low[:, :-1])

    centre = (shares[:, None, None] @ vertices)[:, :, 0]
    arms = vertices - centre[:, :, None]
    outer = (arms[:, 1:-1] * shares[:, None, :, None]).mT @ arms.diff(n=2, dim=1) * FPS**2
    turning = torch.stack(
        [outer[..., 2, 0] - outer[..., 0, 2], outer[..., 2, 1] - outer[..., 1, 2]], -1
    )
    acceleration, middle = centre.diff(n=2, dim=1) * FPS**2, centre[:, 1:-1]
    load = GRAVITY + acceleration[..., 2:]
    zmp = middle[..., :2] - (middle[..., 2:] * acceleration[..., :2] + turning) / load.clamp(min=1)
    pressure = torch.where(heights < 0, 1 - 100 * heights, (-30 * heights.clamp(0, 1.5)).exp())
    forces = pressure * areas[:, None]
    pressed = (forces[:, :, None] @ vertices)[:, :, 0, :2] / forces.sum(-1, keepdim=True)
    squared = ((pressed[:, 1:-1] - zmp) ** 2).sum(-1)
    is_supported = (lowest[:, 1:-1] < 0.05) & (load[..., 0] > 1)
    return {
        "penetrate": mean_where(-lowest, lowest < -0.005),
        "float": mean_where(lowest, lowest >= 0.005),
        "slide": slid.mean(),
        "dynamics": mean_where(900 * squared / (squared + 900), is_supported),
    }


def _layer(ours):
    attention, memory = ours["attention"], ours.get("memory")
    state = linear("linear1", ours["expand"]) | linear("linear2", ours["contract"])
    state |= linear("self_attn.out_proj", attention["out"])
    state["self_attn.in_proj_weight"] = attention["qkv"]["kernel"].T
    state["self_attn.in_proj_bias"] = attention["qkv"]["bias"]
    norms = ["attention_norm", *["memory_norm"] * bool(memory), "feed_forward_norm"]
    for number, name in enumerate(norms, 1):
        state |= {
            f"norm{number}.weight": ours[name]["scale"],
            f"norm{number}.bias": ours[name]["bias"],
        }
    if memory:  # With one token of memory, its queries and keys have no effect.
        kernel, bias = memory["value"]["kernel"].T, memory["value"]["bias"]
        state["multihead_attn.in_proj_weight"] = np.vstack([0 * kernel, 0 * kernel, kernel])
        state["multihead_attn.in_proj_bias"] = np.hstack([0 * bias, 0 * bias, bias])
        state |= linear("multihead_attn.out_proj", memory["out"] | {"bias": memory["out_bias"]})
    return state
