import numpy as np

from motion_jax.training.task import whole


def batch_of(stage, step, size):
    return whole(stage.batch(step, np.arange(size)))
