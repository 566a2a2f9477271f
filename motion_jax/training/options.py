"""Config keys that say how a run is carried out, and not what it learns."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax.numpy as jnp

from motion_jax.files.errors import InputError

_MOST = 4096


class Options(NamedTuple):
    """Every config has these, with these defaults. Each may change when a run resumes."""

    fsdp: int = 1  # Weights and optimiser state are split over up to this many devices.
    accumulate: int = 1  # A batch goes through the network in this many parts.
    remat: bool = False  # Recompute activations for the gradient, to save memory.
    bfloat16: bool = False  # for the networks' products. Weights, losses and physics stay float32.
    steps_per_dispatch: int = 1
    tensorboard: bool = False
    profile: bool = False

    @classmethod
    def of(cls, config: Mapping[str, Any]) -> "Options":
        options = cls(**{key: config[key] for key in cls._fields if key in config})
        for key, value in options._asdict().items():
            if isinstance(cls._field_defaults[key], bool):
                wanted, holds = "true or false", isinstance(value, bool)
            else:
                wanted = f"a whole number from 1 to {_MOST:,}"
                holds = isinstance(value, int) and 1 <= value <= _MOST
            if not holds:
                raise InputError(f"The config key '{key}' is {value}. Give {wanted}.")
        return options

    @property
    def network_fields(self) -> dict[str, Any]:
        """For `network.clone`. Only training sets them, so inference is always in float32."""
        return {"remat": self.remat, "dtype": jnp.bfloat16 if self.bfloat16 else jnp.float32}
