"""A model's task by name, and training from a config."""

from pathlib import Path

from ml_collections import ConfigDict

from motion_jax.files.errors import InputError
from motion_jax.humos.task import make_task as make_humos_task
from motion_jax.training.loop import train_task
from motion_jax.training.run import check_config
from motion_jax.training.task import Variables

_TASKS = {"humos": make_humos_task}


def train(config: ConfigDict, workdir: str | Path) -> Variables:
    """Trains the model that `config.model` names, or resumes it. Returns its final variables."""
    settings = config.to_dict()
    if settings.get("model") not in _TASKS:
        raise InputError(f"The config's model must be one of: {', '.join(_TASKS)}.")
    check_config(Path(workdir), settings)  # Before the data is read, which can take minutes.
    return train_task(_TASKS[settings["model"]](settings), settings, workdir)
