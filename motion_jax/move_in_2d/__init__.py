"""Move-in-2D (arXiv 2412.13185): a diffusion transformer, from a sentence and a photo to motion."""
