import jax
import jax.numpy as jnp
import numpy as np

from motion_jax.geometry.arrays import least


def test_least_has_its_gradient_even_if_no_entry_equals_it():
    # XLA's second rounding cannot be forced, but a NaN also equals nothing.
    values = jnp.array([[3.0, 1.0, 2.0], [0.0, jnp.nan, 5.0]])
    assert np.isnan(jax.grad(lambda x: x.min(-1).sum())(values)).any()
    assert jax.grad(lambda x: least(x).sum())(values).tolist() == [[0, 1, 0], [0, 1, 0]]
    assert least(np.asarray(values))[0] == 1
