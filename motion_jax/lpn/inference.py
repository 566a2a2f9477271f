"""A trained LPN: its styles, and rollouts of its controller."""

import dataclasses
import functools
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

from motion_jax.bundles.bundle import Bundle
from motion_jax.bundles.stablehlo import Program
from motion_jax.files.arguments import as_number, shown
from motion_jax.files.errors import InputError, warn
from motion_jax.files.manifests import check_layout
from motion_jax.files.schema import as_plain
from motion_jax.files.text import folded
from motion_jax.geometry.arrays import Array, matmul
from motion_jax.geometry.programs import initial_shapes, kept_jit
from motion_jax.geometry.skeleton import Animation
from motion_jax.lpn.character import Character
from motion_jax.lpn.codes import SHOWN_CLIPS, with_styles
from motion_jax.lpn.config import LpnConfig
from motion_jax.lpn.control import controller
from motion_jax.lpn.control.controller import (
    MAX_SPEED,
    MAX_TURN,
    USUAL_TURN,
    Command,
    State,
    Tuning,
)
from motion_jax.lpn.features import FPS, Pose, with_pose_shift
from motion_jax.lpn.model import Lpn
from motion_jax.nn.variables import Variables
from motion_jax.training.runs.trained import load_trained

SHIPPED = "lpn:small"
_CHUNK = 120  # frames to a compiled scan, so that any length compiles once

# A name, "A:0.5,B:0.5", or weights by name.
Blend = str | Mapping[str, float]


@dataclasses.dataclass(frozen=True, eq=False)
class TrainedLpn:
    """An LPN with its skeleton and its S styles, from `load_lpn`.

    It works in metres at 60 fps, with Y up and the floor at y = 0. Angles are in degrees about the
    vertical, from +Z, and positive to the character's left.

    Attributes:
        styles: The S names, in the order of every array of `weights`.
    """

    network: Lpn
    character: Character
    variables: Variables
    styles: tuple[str, ...]
    tuning: Tuning
    bundle: Bundle  # that it came from, for `add_style` to extend

    def without_foot_ik(self) -> "TrainedLpn":
        """The same model, whose controller does not hold planted feet by inverse kinematics."""
        return dataclasses.replace(self, tuning=self.tuning._replace(foot_ik=False))

    @property
    def usual_style(self) -> str:
        return "Neutral" if "Neutral" in self.styles else self.styles[0]

    @property
    def added(self) -> tuple[str, ...]:
        """The last styles, which `add_style` made."""
        count = len(self.variables["added"]["after"]) if "added" in self.variables else 0
        return self.styles[len(self.styles) - count :]

    @functools.cached_property
    def _on_device(self) -> Variables:
        params = {k: v for k, v in self.variables["params"].items() if k != "generator"}
        with jax.ensure_compile_time_eval():  # The first use may be inside a user's `jit`.
            return jax.device_put(self.variables | {"params": params})

    def weights(self, blend: Blend) -> np.ndarray:
        """(S,), scaled to sum to 1, for a name, "A:0.7,B:0.3" or a dict. Case does not matter."""
        if not isinstance(blend, str | Mapping):
            raise InputError(f"style is {shown(blend)}. Give a name, 'A:0.7,B:0.3' or a dict.")
        pairs = blend.items() if isinstance(blend, Mapping) else _parse(blend)
        index, weights = (
            {folded(s): i for i, s in enumerate(self.styles)},
            np.zeros(len(self.styles)),
        )
        for name, weight in pairs:
            if not isinstance(name, str) or folded(name) not in index:
                raise InputError(
                    f"There is no style '{name}'. Choose among {', '.join(self.styles)}."
                )
            if (weight := as_number(weight, f"The weight of {name}")) < 0:
                raise InputError(f"The weight of {name} is {weight}. Give a number from 0 up.")
            weights[index[folded(name)]] += weight
        if not 0 < weights.sum() < math.inf:
            raise InputError("The styles' weights must add up to more than 0, as in A:0.7,B:0.3.")
        return (weights / weights.sum()).astype(np.float32)

    def speed_range(self, weights: np.ndarray) -> np.ndarray:
        """(..., 2): the 10th and 90th percentile of the m/s at which the styles were performed."""
        return matmul(weights, self.variables["styles"]["speeds"])

    def start(
        self, weights: np.ndarray, at: Array = (0, 0), heading: float = 0, facing: float = 0
    ) -> State:
        """Standing `at` x and z, in the stillest pose of the heaviest style. Angles are degrees."""
        table, style = self.variables["styles"], np.argmax(weights)
        hips = np.array([at[0], table["height"][style], at[1]], np.float32)
        return _standing(self.character, table["pose"][style], hips, float(heading), float(facing))

    def step(self, state: State, command: Command, weights: Array) -> State:
        """One frame. It is a pure function of its arguments, for `jax.vmap` and `jax.lax.scan`."""
        return _step(
            self.network, self.character, self.tuning, self._on_device, state, command, weights
        )

    def roll_out(self, commands: Command, weights: np.ndarray) -> Animation:
        """A frame for each of `commands` (T,), from standing. `weights` is (S,) or (T, S)."""
        crowd = Command(*(np.atleast_1d(part)[None] for part in commands))
        return self.roll_out_crowd(crowd, weights)[0]

    def roll_out_crowd(self, commands: Command, weights: np.ndarray) -> list[Animation]:
        """The same for N characters at once: the arrays broadcast to (N, T) and (N, T, S)."""
        commands = Command(*np.broadcast_arrays(*(np.float32(part) for part in commands)))
        frames = commands.speed.shape[1]
        weights = np.broadcast_to(np.float32(weights), (*commands.speed.shape, len(self.styles)))
        self.check(commands, weights)
        firsts = zip(weights[:, 0], commands.facing[:, 0], strict=True)
        starts = [self.start(blend, facing=facing) for blend, facing in firsts]
        states, pieces = jax.tree.map(lambda *parts: np.stack(parts), *starts), []
        statics = self.network, self.character, self.tuning
        for start in range(0, frames, _CHUNK):
            rows = np.minimum(start + np.arange(_CHUNK), frames - 1)
            chunk = Command(*(part[:, rows] for part in commands)), weights[:, rows]
            states, poses = _scan(*statics, self._on_device, states, *chunk)
            pieces.append(poses)
        world, hips = (np.concatenate(part, 1)[:, :frames] for part in zip(*pieces, strict=True))
        return list(map(self.animation, world, hips))

    def animation(self, world: np.ndarray, hips: np.ndarray) -> Animation:
        for frame in np.flatnonzero(~np.isfinite(world).all((1, 2, 3))):
            raise InputError(
                f"The pose stops being finite at frame {frame}. Train the model longer."
            )
        return self.character.animation(world, hips, FPS)

    def check(self, commands: Command, weights: np.ndarray) -> None:
        """Refuses what cannot be followed, and warns of a speed that was never performed."""
        speed, turn = np.asarray(commands.speed), np.asarray(commands.turn)
        if not all(np.isfinite(part).all() for part in commands):
            raise InputError("Speed, turn and facing must be finite numbers.")
        if not (0 <= speed.min() <= speed.max() <= MAX_SPEED and abs(turn).max() <= MAX_TURN):
            raise InputError(
                f"Give a speed from 0 to {MAX_SPEED:g} m/s, and a turn within "
                f"±{MAX_TURN:g} degrees a second. To walk backward, face 180."
            )
        if np.abs(commands.facing).max() > 360:
            raise InputError("Give a facing within ±360 degrees.")
        if abs(turn).max() > USUAL_TURN:
            warn(f"In a turn of over {USUAL_TURN:g} degrees a second, its feet may slide.")
        if not (weights >= 0).all() or not np.allclose(weights.sum(-1), 1, atol=1e-3):
            raise InputError("The styles' weights must be from 0 up, and add up to 1.")
        for at in np.flatnonzero(outside := ~self.was_performed(speed, weights))[:1]:
            limits = np.moveaxis(self.speed_range(weights), -1, 0)
            asked, low, high = (
                np.broadcast_to(x, outside.shape).flat[at] for x in (speed, *limits)
            )
            warn(
                f"{asked:.3g} m/s is outside the {low:.2f} to {high:.2f} m/s at which this style "
                "was performed, so the character may not reach it, or may slide."
            )

    def was_performed(self, speed: Array, weights: np.ndarray) -> np.ndarray:
        """Whether a speed is zero, or within the range as it is printed."""
        low, high = np.moveaxis(self.speed_range(weights), -1, 0)
        return (speed == 0) | ((low - 0.0051 <= speed) & (speed <= high + 0.0051))


def _parse(blend: str) -> list[tuple[str, float]]:
    pairs = []
    for name, colon, weight in (part.partition(":") for part in blend.split(",") if part.strip()):
        try:
            pairs.append((name.strip(), float(weight) if colon else 1.0))
        except ValueError:
            raise InputError(f"'{weight}' is no weight. Write styles as A:0.7,B:0.3.") from None
    return pairs


for _result in (State, Pose, Command):
    jax.export.register_namedtuple_serialization(_result, serialized_name=f"lpn.{_result.__name__}")
_standing = kept_jit(controller.standing, static=1)
_step = jax.jit(controller.step, static_argnums=(0, 1, 2))  # `kept_jit` would slow every frame.


@functools.partial(kept_jit, static=3)
def _scan(
    network: Lpn,
    character: Character,
    tuning: Tuning,
    variables: Variables,
    states: State,
    *inputs: Array,
) -> tuple[State, tuple[Array, Array]]:
    def frame(state: State, inputs: tuple) -> tuple[State, tuple[Array, Array]]:
        state = _step(network, character, tuning, variables, state, *inputs)
        return state, (state.pose.rotations, state.pose.positions[0])

    return jax.vmap(functools.partial(jax.lax.scan, frame))(states, inputs)


def load_lpn(
    source: str | Path = SHIPPED, *, step: int | str | None = None, config: Any = None
) -> TrainedLpn:
    """The shipped model, a bundle, or a run, which needs its dataset.

    `step` picks a run's checkpoint: a number, "latest", or by default "best". `config` is the
    config file of a model that was trained with a network of your own.
    """
    return from_bundle(load_trained(source, step, config))


def as_trained(model: TrainedLpn | str | Path) -> TrainedLpn:
    return model if isinstance(model, TrainedLpn) else load_lpn(model)


def completed(bundle: Bundle) -> Bundle:
    from_bundle(bundle := with_styles(bundle))
    return bundle


def from_bundle(bundle: Bundle, body: object = None) -> TrainedLpn:
    """LPN keeps the skeleton of its takes, and has no use for a `body`."""
    bundle = with_styles(bundle)
    check_layout(bundle.manifest, {"styles": [str]}, bundle.name)
    character = Character.from_json(bundle.manifest.get("character"), bundle.name)
    styles = tuple(bundle.manifest["styles"])
    if not 0 < len({folded(style) for style in styles}) == len(styles):
        raise InputError(f"{bundle.name} has no usable 'styles'. Export the run again.")
    config = LpnConfig.of(bundle.config)
    network = config.make_network(len(character.nodes), len(styles))
    code = 4 * network.hidden if network.styling == "film" else len(styles)
    shapes = {
        "code": [code],
        "speeds": [2],
        "amplitudes": [4],
        "pose": [network.joints, 3],
        "height": [],
    }
    of_added: dict = {"shift": [12 * network.joints], "lift": []}
    shapes |= {key: shape for key, shape in of_added.items() if key in bundle.variables["styles"]}
    table = {key: np.empty((len(styles), *shape)) for key, shape in shapes.items()}
    wanted = initial_shapes(type(network).initial_variables, network) | {"styles": table}
    if (added := bundle.variables.get("added")) is not None:
        count = min(len(jax.tree.leaves(added)[0]), len(styles))
        wanted["added"] = dict.fromkeys(("before", "after"), np.empty((count, SHOWN_CLIPS, code)))
    bundle.check_shapes(wanted)
    tuning = Tuning(**as_plain(config.steering))
    return TrainedLpn(network, character, bundle.variables, styles, tuning, bundle)


def make_program(model: TrainedLpn) -> Program:
    """The network with its statistics and codes. docs/bundles.md has the batch."""
    network, variables = model.network, model._on_device

    def predict(batch: dict[str, Array]) -> dict[str, Array]:
        code = matmul(batch["styles"], variables["styles"]["code"])
        own = with_pose_shift(variables, batch["styles"])
        parts = controller.predict(network, own, batch["input"], batch["gate"], code)
        return parts._asdict()

    example = {kind: model.variables["statistics"][f"{kind}_mean"] for kind in ("input", "gate")}
    return Program(predict, example | {"styles": model.weights({model.styles[0]: 1})})
