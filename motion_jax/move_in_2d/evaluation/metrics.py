"""The paper's four scores, by ACTOR's definitions, and checks of placement and of movement."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from motion_jax.body.joints import FOOT_JOINTS
from motion_jax.geometry.arrays import length
from motion_jax.geometry.camera import Camera
from motion_jax.move_in_2d.scene.placing import in_view

_PAIRS, _PAIRS_IN_CLASS = 200, 20
_AIRBORNE = 0.08  # m, under every joint


def fid(real: np.ndarray, made: np.ndarray) -> float:
    """The Fréchet distance between Gaussians fitted to two sets of features (N, width)."""
    ours, theirs = (np.cov(features, rowvar=False, dtype=np.float64) for features in (real, made))
    values, vectors = np.linalg.eigh(ours)
    root = vectors * np.sqrt(np.maximum(values, 0)) @ vectors.T
    shared = np.sqrt(np.maximum(np.linalg.eigvalsh(root @ theirs @ root), 0)).sum()
    apart = ((real.mean(0, np.float64) - made.mean(0, np.float64)) ** 2).sum()
    return float(max(apart + np.trace(ours + theirs) - 2 * shared, 0))


def diversity(features: np.ndarray, generator: np.random.Generator, pairs: int = _PAIRS) -> float:
    first, second = features[generator.integers(len(features), size=(2, pairs))]
    return float(length(first - second).mean())


def multimodality(
    features: np.ndarray, labels: np.ndarray, generator: np.random.Generator
) -> float:
    groups = (features[labels == label] for label in np.unique(labels))
    return float(np.mean([diversity(group, generator, _PAIRS_IN_CLASS) for group in groups]))


def class_means(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """In the order of the labels that occur."""
    return np.array([values[labels == label].mean() for label in np.unique(labels)])


def interval(values: Sequence[float]) -> dict[str, float | None]:
    """The mean, and half the width of its 95% interval, which one value does not give."""
    half = stats.t.ppf(0.975, len(values) - 1) * stats.sem(values) if len(values) > 1 else None
    return {"mean": float(np.mean(values)), "interval": None if half is None else float(half)}


def placement(seen: np.ndarray, real: np.ndarray, camera: Camera) -> dict[str, float]:
    """Of joints (T, 22, 3) in the space of the true `camera`, beside the `real` ones there."""

    def pelvis(joints: np.ndarray) -> np.ndarray:
        return camera.focal * joints[:, 0, :2] / np.maximum(joints[:, 0, 2:], 0.1)

    def floor(joints: np.ndarray) -> np.ndarray:
        return np.quantile((joints @ camera.rotation[:, 2]).min(1), 0.25)

    apart = pelvis(seen) - pelvis(real)
    return {
        "inside_percent": 100 * in_view(seen, camera).mean(),
        "pelvis_error_px": length(apart).mean(),
        "row_error_px": abs(apart[:, 1]).mean(),
        "ground_error_m": abs(floor(seen) - floor(real)),
    }


def movement(joints: np.ndarray, fps: float) -> dict[str, float]:
    """Of joints (T, 22, 3) in the level world: what shows gliding, shaking and freezing."""
    velocities = fps * np.diff(joints, axis=0)
    return {
        "speed_m_s": length(velocities[:, 0, :2]).mean(),
        "slower_toe_cm_s": 100 * np.median(length(velocities[:, FOOT_JOINTS[:, 1], :2]).min(1)),
        "acceleration_m_s2": fps * length(np.diff(velocities, axis=0)).mean(),
        "airborne_percent": 100.0 * (joints[..., 2].min(1).max() > _AIRBORNE),
    }
