"""One frame of a steered character, as a pure function: scan it over time, or map it over a crowd.

Angles are about the vertical, from +Z, and positive to the character's left.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from motion_jax.geometry.arrays import Array, full_precision, length, unit
from motion_jax.geometry.rotations import compose, from_axis_angle, invert
from motion_jax.lpn import features
from motion_jax.lpn.character import Character
from motion_jax.lpn.control import posing
from motion_jax.lpn.features import FPS, Pose, Prediction
from motion_jax.lpn.loss import gate_input
from motion_jax.lpn.model import Lpn
from motion_jax.nn.normalisation import restored, standardised
from motion_jax.nn.variables import Variables

# The path has 60 past frames, the root, and 50 points that stand for the next second.
ROOT, _AHEAD, _EVERY = 60, 50, 10
_FRACTIONS = np.arange(1, _AHEAD + 1, dtype=np.float32)[:, None]
_FILL = np.clip(1 - abs(np.arange(_AHEAD + 1)[:, None] / _EVERY - np.arange(6)), 0, 1).astype("f4")
_COMMAND_EASE, _AMPLITUDE_EASE = 0.25, 0.3  # for each frame
_PACE_SECONDS, _WANTED_SECONDS = 0.5, 0.8
_GAIN_SECONDS, _GAIN_RANGE = 1.0, (0.4, 2.5)
_STOPPING_SECONDS, _STARTING_SECONDS = 1.0, 0.1
_REST_PULL, _REST_DAMPING = 0.25, 0.4  # for each frame: on the hips, and on the phases
_FACED = np.cos(np.radians(35))  # Further off than this, a resting character steps around.
_MOST_LEAD = np.radians(45)  # of the heading over the body
# Degrees a second that the network is asked for. Its takes turn faster only at their ends, and
# mostly one way, so its gait would fall apart. The controller makes up the rest of a turn.
_STEPPED_TURN = 45.0
# m a frame. In a pose that it was not trained on, the network may plant a foot before it lands.
_FALL = 0.02
USUAL_TURN = 90.0  # Faster turns get a warning.
MAX_SPEED, MAX_TURN = 5.0, 180.0  # Past these, the network sees paths unlike any in its data.


class Command(NamedTuple):
    """What the character is told to do. Each field is a scalar, or (T,) for `roll_out`.

    Attributes:
        speed: In m/s along the heading, from 0, which stands still, to 5.
        turn: Of the heading, in degrees a second. Positive turns left.
        facing: In degrees to the left of the heading: 90 is a sidestep, and 180 walks backward.
    """

    speed: Array
    turn: Array = 0.0
    facing: Array = 0.0


class Tuning(NamedTuple):
    """The defaults are the paper's."""

    foot_ik: bool = True
    path_trust: float = 0.85  # in the network's path, against the commanded one
    # At a slow walk the phases can stall or fade, and the character then glides. These stop that.
    least_cadence: float = 0.0  # Hz, of the feet
    least_amplitude: float = 0.0  # of each limb, as a share of the style's usual one


class State(NamedTuple):
    """One frame of a steered character, as `TrainedLpn.start` and `step` return it.

    It is a pytree. The world is Y-up, in metres, with the floor at y = 0. The fields that are not
    listed here are the controller's own.

    Attributes:
        pose: The J joints in the world: `positions` (J, 3), `rotations` (J, 3, 3) and `velocities`
            (J, 3). The first joint is the hips.
        heading: The direction that was commanded so far, in radians from +Z, positive to the left.
    """

    places: Array  # (111, 4)
    pose: Pose
    phases: Array  # (8,)
    foot_offsets: Array  # (2, 3), by which IK holds each toe away from where it was predicted
    heading: Array
    command: Command  # eased
    pace: Array  # m/s reached along the heading, smoothed
    wanted_pace: Array  # the commanded speed, smoothed more, since the character takes time too
    gain: Array  # on the commanded speed, which the network follows only in part
    rest: Array  # rises to 1 while the commanded speed is zero
    spot: Array  # (2,), over which the hips then stay


def standing(
    character: Character, local: Array, hips: Array, heading: Array, facing: Array
) -> State:
    """At rest at `hips` (3,), in a pose `local` (J, 3) that faces +Z. Angles are degrees."""
    zero, yaw = jnp.zeros(()), jnp.radians(heading + facing) * np.array([0, 1, 0], np.float32)
    world = compose(from_axis_angle(yaw), character.pose(local, hips)[0])
    positions = character.positions(world, hips)
    return State(
        places=jnp.tile(features.root_of(hips, world[0]), (ROOT + 1 + _AHEAD, 1)),
        pose=Pose(positions, world, jnp.zeros_like(positions)),
        phases=jnp.zeros(features.PHASE_SIZE),
        foot_offsets=jnp.zeros((2, 3)),
        heading=zero + jnp.radians(heading),
        command=Command(zero, zero, zero + facing),
        pace=zero,
        wanted_pace=zero,
        gain=zero + 1,
        rest=zero + 1,
        spot=hips[::2],
    )


def step(
    network: Lpn,
    character: Character,
    tuning: Tuning,
    variables: Variables,
    state: State,
    command: Command,
    weights: Array,
) -> State:
    """The next frame. `weights` (S,) blend the styles. The first three arguments are static."""
    table = variables["styles"]
    code, amplitudes = ((weights[:, None] * table[key]).sum(0) for key in ("code", "amplitudes"))
    before, state = state.pose, steer(state, command)
    x = observe(state)
    gate = gate_input(character, network.gating, x, state.phases)
    variables = features.with_pose_shift(variables, weights)
    prediction = predict(network, variables, x[None], gate[None], code[None])
    prediction = Prediction(*(part[0] for part in prediction))
    lift = (weights * table["lift"]).sum() if "lift" in table else None
    is_added = "shift" in table and (weights[:, None] * table["shift"] ** 2).sum() > 0
    fall = jnp.where(is_added, _FALL, 0.0)
    after = advance(character, tuning, state, prediction, before, lift, fall)
    phases = _kept_cycling(state.phases, after.phases, tuning, amplitudes)
    return after._replace(phases=_mix(phases, after.phases, state.rest))


def predict(network: Lpn, variables: Variables, x: Array, gate: Array, code: Array) -> Prediction:
    """The network on B frames, from and to metres and seconds."""
    statistics, params = variables["statistics"], {"params": variables["params"]}
    inputs = standardised(x, statistics, "input"), standardised(gate, statistics, "gate")
    with full_precision():
        output: Array = network.apply(params, *(part[:, None] for part in inputs), code)
    return Prediction.split(restored(output[:, 0], statistics, "output"), network.joints)


def _direction(angle: Array) -> Array:
    return jnp.stack([jnp.sin(angle), jnp.cos(angle)], -1)


def steer(state: State, command: Command) -> State:
    """Bends the future path toward the commanded arc, and more so the further ahead it is."""
    old = state.command
    rate = jnp.where(command.speed > 0, -1 / _STARTING_SECONDS, 1 / _STOPPING_SECONDS)
    rest = jnp.clip(state.rest + rate / FPS, 0, 1)
    swivel = (command.facing - old.facing + 180) % 360 - 180
    speed, turn, facing = command = Command(
        _mix(old.speed, jnp.clip(command.speed, 0, MAX_SPEED), _COMMAND_EASE),
        _mix(old.turn, jnp.clip(command.turn, -MAX_TURN, MAX_TURN), _COMMAND_EASE),
        old.facing + _COMMAND_EASE * swivel,
    )
    wanted_pace = _mix(state.wanted_pace, speed, 1 / (_WANTED_SECONDS * FPS))
    shortfall = (wanted_pace - state.pace) / jnp.maximum(speed, 0.2) * (speed > 0.05)
    gain = jnp.clip(
        state.gain + jnp.clip(shortfall, -0.3, 0.3) / (_GAIN_SECONDS * FPS), *_GAIN_RANGE
    )
    stepped = jnp.clip(turn, -_STEPPED_TURN, _STEPPED_TURN)
    state = _swivelled(state, jnp.radians(turn - stepped) / FPS)
    # The heading waits for a body that lags in a turn, and would else lap it.
    lead = features.turned(_direction(state.heading + jnp.radians(facing)), state.places[ROOT, 2:])
    keeps_up = jnp.arctan2(*lead) * jnp.sign(turn) < _MOST_LEAD
    heading = (state.heading + keeps_up * jnp.radians(stepped) / FPS) % (2 * np.pi)

    headings = heading + jnp.radians(stepped) * _FRACTIONS[:, 0] / _AHEAD
    future, later = state.places[ROOT:], 1 - _FRACTIONS / FPS
    steps = _mix(
        jnp.diff(future[:, :2], axis=0),
        gain * speed * _direction(headings) / _AHEAD,
        1 - later**0.75,
    )
    facings = unit(
        _mix(future[1:, 2:], _direction(headings + jnp.radians(facing)), 1 - later**1.25)
    )
    places = state.places.at[ROOT + 1 :].set(jnp.hstack([future[0, :2] + steps.cumsum(0), facings]))
    return state._replace(
        places=places,
        heading=heading,
        command=command,
        wanted_pace=wanted_pace,
        gain=gain,
        rest=rest,
    )


def _swivelled(state: State, angle: Array) -> State:
    """The character and its whole path, turned about its root. The network sees no change."""
    root, pose = state.places[ROOT], state.pose

    def turned(vectors: Array) -> Array:
        return features.turned(vectors, _direction(angle), into_root=False)

    points, middle = state.places[:, :2], features.on_floor(root)
    return state._replace(
        places=jnp.hstack([root[:2] + turned(points - root[:2]), turned(state.places[:, 2:])]),
        pose=Pose(
            middle + turned(pose.positions - middle),
            invert(turned(invert(pose.rotations))),
            turned(pose.velocities),
        ),
        heading=state.heading + angle,
    )


def observe(state: State) -> Array:
    """The network's input, before standardising."""
    return features.input_features(state.places[::_EVERY], state.pose)


def advance(
    character: Character,
    tuning: Tuning,
    state: State,
    prediction: Prediction,
    before: Pose,
    lift: Array | None = None,
    fall: Array = 0.0,
) -> State:
    """Takes the `prediction`, which is in the frame of the current root, into the world.

    Planted feet stay where they were in the pose `before`. A foot in mid-swing rises by `lift` m,
    and one that is planted in the air comes down by `fall` m.
    """
    root = state.places[ROOT]
    joints = features.turned(prediction.joints, root[2:], into_root=False)
    positions, forward, up, velocities = jnp.unstack(joints, axis=1)
    positions = (positions + features.on_floor(root) + state.pose.positions + velocities / FPS) / 2
    # Few takes stand still, so a network left to itself creeps on.
    spot = _mix(positions[0, ::2], state.spot, state.rest)
    positions = positions.at[:, ::2].add(_REST_PULL * state.rest * (spot - positions[0, ::2]))
    world = posing.aimed(character, posing.from_axes(forward, up), positions)
    offsets = state.foot_offsets
    if tuning.foot_ik:
        contacts = prediction.contacts[::-1]
        rises = jnp.zeros(2)
        if lift is not None:
            top_speed = 2 * abs(state.pace) + 0.5  # of a swinging toe, roughly
            swings = length(velocities[character.pair("toe"), ::2]) / top_speed
            swings = jnp.minimum(swings, 1) ** 2
            rises = (1 - state.rest) * lift * (swings - swings.min())  # The slower foot bears.
        world, offsets = posing.planted(
            character, world, positions[0], before, offsets, contacts, rises, fall
        )
    pose = Pose(character.positions(world, positions[0]), world, velocities)

    future = features.turned(prediction.future.reshape(-1, 2, 2), root[2:], into_root=False)
    future = future.at[:, 0].add(root[:2]).reshape(-1, 4)
    # The commanded path is carried along with the root, which would else catch up with it.
    new_root = features.root_of(positions[0], world[0])
    commanded = state.places[ROOT::_EVERY].at[:, :2].add(new_root[:2] - root[:2])
    future = _mix(commanded, future, tuning.path_trust).at[0].set(new_root)
    future = (_FILL[..., None] * future).sum(1)
    future = future.at[:, 2:].set(unit(future[:, 2:]))
    pace = FPS * ((future[0, :2] - root[:2]) * _direction(state.heading)).sum()
    return state._replace(
        places=jnp.vstack([state.places[1 : ROOT + 1], future]),
        pose=pose,
        phases=_next_phases(state.phases, prediction.phase) * (1 - _REST_DAMPING * _calm(state)),
        foot_offsets=offsets,
        pace=_mix(state.pace, pace, 1 / (_PACE_SECONDS * FPS)),
        spot=spot,
    )


def _calm(state: State) -> Array:
    """From 0 to 1: how far the limbs should stop cycling. To turn on the spot, they must go on."""
    wanted = _direction(state.heading + jnp.radians(state.command.facing))
    is_faced = (wanted * state.places[ROOT, 2:]).sum() > _FACED
    return state.rest**2 * is_faced * (abs(state.command.turn) < 1)


def _next_phases(phases: Array, predicted: Array) -> Array:
    if len(predicted) == 2 * features.PHASE_SIZE:
        direct, change = jnp.split(predicted, 2)
        return (direct + phases + change) / 2
    # PFNN's one phase is kept as the left foot's. MANN has none, and the sum is then zero.
    angle = 2 * np.pi * (features.global_phase(phases) + predicted.sum())
    return phases.at[4:6].set(_direction(angle))


def _kept_cycling(before: Array, after: Array, tuning: Tuning, amplitudes: Array) -> Array:
    """`after` (8,), with lagging feet turned on, and fading limbs eased back up."""
    old, new = before.reshape(4, 2), after.reshape(4, 2)
    if tuning.least_cadence:
        advanced = jnp.arctan2(*features.turned(new, old)[2:].T)
        lag = jnp.maximum(2 * np.pi * tuning.least_cadence / FPS - advanced, 0)
        # Not `.at[2:].set`, with which JAX 0.12.1 compiles this to wrong values on a CPU.
        new = jnp.vstack([new[:2], features.turned(new[2:], _direction(lag), into_root=False)])
    lack = jnp.maximum(tuning.least_amplitude * amplitudes - length(new), 0)
    return (new + _AMPLITUDE_EASE * lack[:, None] * unit(new)).ravel()


def _mix(start: Array, end: Array, fraction: Array) -> Array:
    return start + fraction * (end - start)
