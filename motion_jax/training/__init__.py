"""The training loop that all models share. It knows none of them by name."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "config": ["load_config"],
        "hosts": ["connect", "connect_pod"],
        "loop": ["train_task"],
        "task": ["Loss", "Stage", "Task", "row_keys"],
    },
)
