"""Moves a motion onto another body: by a network or a baseline, and then through the physics."""

import dataclasses
import functools
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple, get_args

import numpy as np

from motion_jax.body.layer import BodyModel
from motion_jax.body.loading import OPEN, BodyLike, as_body
from motion_jax.body.motion import Motion
from motion_jax.body.size import betas_for, checked_betas, height_and_mass
from motion_jax.files.alongside import alongside
from motion_jax.files.arguments import shown
from motion_jax.files.errors import InputError, warn
from motion_jax.humos import inference
from motion_jax.humos.inference import TrainedHumos
from motion_jax.physics import refinement
from motion_jax.physics.bearers import FEET
from motion_jax.physics.contact import FPS, floor_height, grounded
from motion_jax.physics.gliding import without_gliding
from motion_jax.physics.glitches import without_glitches
from motion_jax.physics.holds import Holds, find_holds
from motion_jax.retargeting import baselines
from motion_jax.skeletons.clips import ClipLike, as_clip

Method = Literal["model", "scale", "copy"]


def retarget(
    motion: ClipLike,
    *,
    height: float | None = None,
    mass: float | None = None,
    gender: str | None = None,
    betas: Sequence[float] | np.ndarray | None = None,
    method: Method | None = None,
    refine: bool = True,
    model: TrainedHumos | str | Path | None = None,
    body: BodyLike | None = None,
    keep_scene: bool = False,
) -> Motion:
    """The motion, or the file's, on another body, with its rate, length, heading and start.

    The target is a `height` in metres, a `mass` in kilograms and a `gender`, or else `betas`.
    Height and gender default to the clip's. With no target at all, the clip is only cleaned, and
    where it glides over the floor its path is made to follow its steps.

    `method` is "model", "scale" or "copy". It defaults to "model" for a given `model` or on the
    open body, and else to "scale". `model` is a bundle or a run, in place of the shipped one.
    `refine` then plants the feet and keeps the limbs out of the body. `body` is a body model or its
    path, and defaults to that of a loaded `model`, else to `load_body()`.

    Steps, seats and strides scale with the legs. `keep_scene` leaves them where they are instead,
    so that a taller person climbs the same stairs.
    """
    retargeting = Retargeting.of(
        height, mass, gender, betas, method, refine, model, body, keep_scene
    )
    return retargeting.plan(as_clip(motion, retargeting.body)).solve()


class Plan(NamedTuple):
    """One clip's retargeting, with all of its warnings given and the slow part still to do."""

    solve: Callable[[], Motion]
    floor: float  # m, the height of the source's
    unglided: Motion | None = None  # a source that glides, along the path of its steps


@dataclasses.dataclass(frozen=True, eq=False)
class Retargeting:
    """The arguments of `retarget`, with the body and the model loaded once for many clips."""

    height: float | None
    mass: float | None
    gender: str | None
    betas: Sequence[float] | np.ndarray | None
    how: TrainedHumos | str
    refine: bool
    body: BodyModel
    keep_scene: bool

    @classmethod
    def of(
        cls,
        height: float | None,
        mass: float | None,
        gender: str | None,
        betas: Sequence[float] | np.ndarray | None,
        method: Method | None,
        refine: bool,
        model: TrainedHumos | str | Path | None,
        body: BodyLike | None,
        keep_scene: bool = False,
    ) -> "Retargeting":
        if keep_scene and not refine:
            raise InputError("It is refinement that keeps the scene. Leave out --no-refine.")
        if not isinstance(model, TrainedHumos | str | os.PathLike | None):
            raise InputError(
                f"model must be a HUMOS model, its name or its path, not {shown(model)}."
            )
        if betas is not None and (height is not None or mass is not None):
            raise InputError("Give either betas, or a height and a mass.")
        body = model.body if body is None and isinstance(model, TrainedHumos) else as_body(body)
        how = _choose(method, model, body)
        return cls(height, mass, gender, betas, how, refine, body, keep_scene)

    def check_target(self) -> None:
        """Refuses a target that no clip could be given, whatever its own gender and height."""
        errors = []
        usual_first = sorted(self.body.genders, key=lambda gender: gender != "neutral")
        for gender in [self.gender] if self.gender else usual_first:
            try:
                if self.betas is None:
                    betas_for(self.body, gender, self.height, self.mass)
                else:
                    checked_betas(self.body, self.betas, gender)
                return
            except InputError as error:
                errors.append(error)
        raise errors[0]

    def plan(self, source: Motion) -> Plan:
        body, how, target = self.body, self.how, self._target(source)
        source = without_glitches(source)
        floor = floor_height(source, body)
        steady = source.raised(-floor)
        holds = find_holds(steady.resampled(FPS), body, self.keep_scene)
        if holds.adrift:
            start, stop = holds.adrift[0]
            warn(
                f"From {start:.1f} to {stop:.1f} s nothing is seen to hold the body up, as in "
                "swimming. That part is not put on a floor."
            )
        if holds.ground.all() and not holds.raised.any():  # Then `floor` means nothing.
            result = baselines.copied(source, *target)
            result = result if how == "copy" else baselines.scaled(source, body, *target)
            if self.refine:
                return Plan(lambda: refinement.refine(result, body, source, holds=holds), floor)
            return Plan(lambda: result, floor)
        if not self.refine:
            given = source if how == "copy" else steady
            return Plan(lambda: transfer(given, body, *target, how, holds), floor)

        unglided = None
        has_target = any(x is not None for x in (self.height, self.mass, self.gender, self.betas))
        may_glide = not (
            has_target or self.keep_scene or holds.ground.any() or holds.raised[:, FEET].any()
        )
        if may_glide and (followed := without_gliding(steady, body)) is not steady:
            steady = unglided = followed
            holds = find_holds(steady.resampled(FPS), body)

        def solve() -> Motion:
            move = functools.partial(transfer, steady, body, *target, how, holds)
            prepare = functools.partial(refinement.prepare, body)
            # The solvers load while the model does. A baseline has nothing to load.
            moved = move() if isinstance(how, str) else alongside(move, prepare)[0]
            refined = refinement.refine(moved, body, steady, self.keep_scene, holds)
            return refined.raised(floor * self.keep_scene)

        return Plan(solve, floor, unglided)

    def _target(self, source: Motion) -> tuple[np.ndarray, str]:
        height, gender = self.height, self.gender or source.gender
        if self.betas is not None:
            return checked_betas(self.body, self.betas, gender), gender
        if height is None and self.mass is None and gender == source.gender:
            return source.betas, gender
        if height is None:
            height = float(height_and_mass(self.body, source.betas, source.gender)[0])
        return betas_for(self.body, gender, height, self.mass), gender


def transfer(
    source: Motion,
    body: BodyModel,
    betas: np.ndarray,
    gender: str,
    how: TrainedHumos | str,
    holds: Holds | None = None,
) -> Motion:
    """The clip on the target before any refinement. `how` is a model, "scale" or "copy".

    A source that comes with its `holds` has its floor at z = 0 already. A model knows only a flat
    floor, so it is not used where they have none.
    """
    if how == "copy":
        return baselines.copied(source, betas, gender)
    source = grounded(source, body) if holds is None else source
    scaled = baselines.scaled(source, body, betas, gender)
    if isinstance(how, str):
        return grounded(scaled, body)
    return inference.move(how, source, scaled, None if holds is None else holds.ground == 0)


def _choose(
    method: str | None, model: TrainedHumos | str | Path | None, body: BodyModel
) -> TrainedHumos | str:
    if method not in (None, *get_args(Method)):
        raise InputError(f"The method is one of {', '.join(get_args(Method))}, not '{method}'.")
    method = method or ("model" if model or body.name == OPEN else "scale")
    if method != "model":
        if model:
            raise InputError(f"The method '{method}' uses no model. Leave one of the two out.")
        return method
    if not isinstance(model, TrainedHumos):
        return inference.load_humos(model or inference.SHIPPED, body)
    if model.body.name != body.name:
        raise InputError(f"The model belongs to the {model.body.name} body, not to {body.name}.")
    return model
