"""Ground contact, mass and balance of a posed body, as losses and as scores."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "balance": [
            "angular_momentum_rate",
            "centre_of_mass",
            "centre_of_pressure",
            "zero_moment_point",
        ],
        "contact": ["grounded"],
        "mass": ["cut_into_parts", "vertex_areas", "vertex_shares"],
        "mesh_loss": ["clip_physics", "physics_losses"],
        "refinement": ["refine"],
        "terms": ["PosedBody"],
        "support": ["base_of_support"],
    },
)
