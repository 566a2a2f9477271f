"""The cosine schedule, and sampling from a network that predicts the clean clip."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from motion_jax.geometry.arrays import Array

STEPS = 1000


def alphas_cumprod(steps: int = STEPS, snr_scale: float = 1.0) -> np.ndarray:
    """(steps,): the share of the variance that is still signal after each step, ᾱ in the papers.

    `snr_scale` multiplies each step's ratio of signal to noise. A clip is so redundant that its
    action shows through all but the last few steps, and only those teach a model to heed the text.
    """
    curve = np.cos(np.pi / 2 * (np.arange(steps + 1) / steps + 0.008) / 1.008) ** 2
    levels = np.maximum(curve[1:] / curve[:-1], 0.001).cumprod()
    return snr_scale * levels / (snr_scale * levels + (1 - levels))


def noised(clean: Array, noise: Array, level: Array) -> Array:
    """`level` broadcasts to `clean`."""
    return jnp.sqrt(level) * clean + jnp.sqrt(1 - level) * noise


def guided(unconditional: Array, conditional: Array, scale: Array) -> Array:
    return unconditional + scale * (conditional - unconditional)


def chosen_steps(steps: int, count: int) -> np.ndarray:
    """At most `count` of the `steps`, evenly spaced, from the last down."""
    return np.linspace(steps, 0, min(count, steps), endpoint=False).round().astype(int) - 1


def sample(
    predict: Callable[[Array, Array], Array],
    key: Array,
    start: tuple[int, ...] | Array,
    levels: np.ndarray,
    num_steps: int = 50,
    eta: float = 0.0,
    steer: Callable[[Array, Array], tuple[Array, Array]] | None = None,
) -> Array:
    """One scan over `num_steps` evenly spaced steps. `predict(noisy, step)` gives the clean clip.

    `eta` = 0 is DDIM. `eta` = 1 over every step is the paper's DDPM. `start` is the first noise, or
    its shape. `key` may be one for each row. `steer` stands in for `predict`, and also gives a
    shift of the clean clip, which is carried on whole: the estimated noise stays as it is.
    """
    steps = chosen_steps(len(levels), num_steps)
    # In float64, since the first levels are within 1e-4 of 1.
    now, then = levels[steps], np.append(levels[steps[1:]], 1)
    variance = eta**2 * (1 - then) / (1 - now) * (1 - now / then)
    of_noisy = np.sqrt(np.maximum(1 - then - variance, 0) / (1 - now))
    of_clean = np.sqrt(then) - of_noisy * np.sqrt(now)
    weights = np.stack([of_clean, of_noisy, np.sqrt(variance), np.sqrt(then)], -1)
    shape = start if isinstance(start, tuple) else start.shape
    split, normal = jax.random.split, functools.partial(jax.random.normal, shape=shape)
    if key.shape:
        split = jax.vmap(split, (0, None), 1)
        normal = jax.vmap(functools.partial(jax.random.normal, shape=shape[1:]))

    def denoise(noisy: Array, inputs: tuple[Array, Array, Array]) -> tuple[Array, None]:
        step, (of_clean, of_noisy, of_fresh, of_shift), key = inputs
        fresh = of_fresh * normal(key) if eta else 0
        clean, shift = steer(noisy, step) if steer else (predict(noisy, step), 0)
        return of_clean * clean + of_noisy * noisy + fresh + of_shift * shift, None

    keys = split(key, len(steps) + 1)
    inputs = steps, weights.astype(np.float32), keys[1:]
    return jax.lax.scan(denoise, normal(keys[0]) if start is shape else start, inputs)[0]
