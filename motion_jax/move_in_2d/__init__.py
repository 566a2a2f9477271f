"""Move-in-2D: motion from a sentence and a photo."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "config": ["MoveIn2dConfig"],
        "data.splits": ["CaptionedClip", "load_dataset"],
        "data.staged": ["StagingOptions", "prepare_staged"],
        "data.track_overlay": ["write_track_overlay"],
        "data.videos": ["VideoOptions", "prepare_videos"],
        "direction.keeping": ["Keep"],
        "floor.ground": ["Floor"],
        "generation": ["Generated", "generate_many"],
        "inference": ["MoveIn2d", "load_move_in_2d"],
        "model": ["Conditions", "Denoiser", "Directions"],
        "scene.champ": ["write_champ"],
        "scene.clicking": ["click_pixels"],
        "scene.looking": ["draw_floor", "find_floor"],
    },
)
