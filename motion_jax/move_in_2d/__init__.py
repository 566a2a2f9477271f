"""Move-in-2D: motion from a sentence and a photo."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "champ": ["write_champ"],
        "generation": ["Generated"],
        "inference": ["MoveIn2d", "load_move_in_2d"],
        "model": ["Conditions", "Denoiser"],
        "staged": ["StagingOptions", "prepare_staged"],
        "videos": ["VideoOptions", "prepare_videos"],
    },
)
