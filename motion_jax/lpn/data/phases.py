"""Foot contacts, and a local phase for each limb, fitted to one take at 60 fps."""

from collections.abc import Mapping

import numpy as np
import scipy

from motion_jax.geometry.arrays import length, unit
from motion_jax.geometry.rotations import invert, rotate
from motion_jax.lpn.character import Character
from motion_jax.lpn.features import FPS

_FREQUENCIES = np.linspace(0.25, 4, 76)  # Hz
_CORE, _REACH = 15, 30  # frames to each side that count fully, and at all
MIN_FRAMES = 2 * _REACH + 1
_LEAST_CONTACT = 0.02  # A foot that touches in fewer frames than this share never lands.


def toe_tips(character: Character, world: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """(T, 2, 3), left and right."""
    toes = character.pair("toe")
    return positions[..., toes, :] + rotate(world[..., toes, :, :], character.toe_tips)


def find_contacts(tips: np.ndarray, settings: Mapping[str, float]) -> np.ndarray:
    """(T, 2) booleans: a toe tip is low and slow, by a majority of eleven frames."""
    speeds = FPS * length(np.diff(tips, axis=0, prepend=2 * tips[:1] - tips[1:2]))
    touches = (speeds <= settings["speed"]) & (tips[..., 1] <= settings["height"])
    return scipy.ndimage.uniform_filter1d(touches.astype(float), 11, axis=0, mode="nearest") > 0.5


def local_phases(
    character: Character, world: np.ndarray, positions: np.ndarray, contacts: np.ndarray
) -> np.ndarray:
    """(T, 8): amplitude times (sine, cosine), for the left and right hand, then foot."""
    limbs = np.concatenate([character.pair("hand"), character.pair("toe")])
    paths = rotate(invert(world[:, :1]), positions[:, limbs] - positions[:, :1])
    vectors = []
    for path, contact in zip(paths.swapaxes(0, 1), [None, None, *contacts.T], strict=True):
        lands = contact is not None and contact.mean() >= _LEAST_CONTACT
        source = np.asarray(contact, float) if lands else _principal_swing(path)
        turns, size, frequency = fit_sinusoids(_low_pass(_standardised(source)))
        direction = np.stack([np.sin(2 * np.pi * turns), np.cos(2 * np.pi * turns)], -1)
        amplitude = np.maximum(_low_pass(size * _top_speeds(path, frequency)), 0)
        vectors.append(amplitude[:, None] * unit(_low_pass(direction)))
    return np.hstack(vectors).astype(np.float32)


def _principal_swing(path: np.ndarray) -> np.ndarray:
    """(T,): the motion along the line on which a limb moves most, with forward positive."""
    centred = (path - path.mean(0)).astype(np.float64)
    axis = np.linalg.eigh(centred.T @ centred)[1][:, -1]
    return centred @ axis * np.sign(axis[2] or axis[0] or 1)


def _standardised(signal: np.ndarray) -> np.ndarray:
    """By its mean and deviation within a centred second."""
    mean, square = (scipy.ndimage.uniform_filter1d(x, MIN_FRAMES) for x in (signal, signal**2))
    deviation = np.sqrt(np.maximum(square - mean**2, 0))
    return (signal - mean) / np.where(deviation < 1e-6, 1, deviation)


def _low_pass(signal: np.ndarray) -> np.ndarray:
    smooth = scipy.signal.filtfilt(*scipy.signal.butter(2, 4, fs=FPS), signal, axis=0)
    return np.where(abs(smooth) < 1e-3, 0, smooth)


def fit_sinusoids(signal: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Per frame, the phase in turns, amplitude and frequency of the sinusoid that fits around it.

    At a fixed frequency the fit is linear. So every frequency of a grid is solved at once, where
    the authors ran an evolutionary search for each frame.
    """
    taps = np.arange(-_REACH, _REACH + 1)
    weights = np.clip((_REACH - abs(taps)) / (_REACH - _CORE), 0, 1) ** 2
    angles = 2 * np.pi * _FREQUENCIES[:, None] * taps / FPS
    basis = np.stack([np.sin(angles), np.cos(angles), np.ones_like(angles)], 1)  # (F, 3, taps)
    normal = (basis * weights) @ basis.swapaxes(1, 2)

    windows = np.lib.stride_tricks.sliding_window_view(signal, len(taps))
    moments = (basis * weights) @ windows.T  # (F, 3, T)
    fits = np.linalg.inv(normal) @ moments
    core = windows[:, abs(taps) <= _CORE]
    low, high = core.min(1), core.max(1)
    size = np.hypot(fits[:, 0], fits[:, 1])
    fits[:, :2] *= (np.minimum(size, high - low) / np.maximum(size, 1e-12))[:, None]
    fits[:, 2] = np.clip(fits[:, 2], low, high)
    best = (fits * (normal @ fits - 2 * moments)).sum(1).argmin(0)

    # At the ends the window slides inward, and its phase is carried on to the frame.
    frames = np.arange(len(signal))
    nearest = np.clip(frames - _REACH, 0, len(windows) - 1)
    cosine, sine, _ = fits[best[nearest], :, nearest].T
    frequency = _FREQUENCIES[best[nearest]]
    turns = np.arctan2(sine, cosine) / (2 * np.pi) + frequency * (frames - nearest - _REACH) / FPS
    return turns % 1, np.hypot(sine, cosine), frequency


def _top_speeds(path: np.ndarray, frequency: np.ndarray) -> np.ndarray:
    """(T,): the highest speed within one period around each frame."""
    speeds = FPS * length(np.diff(path, axis=0, prepend=path[:1]))
    periods, top = np.round(FPS / frequency).astype(int), np.zeros(len(path))
    for period in np.unique(periods):
        top = np.where(periods == period, scipy.ndimage.maximum_filter1d(speeds, period), top)
    return top
