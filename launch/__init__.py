"""Starts `motion-jax train` locally, on Slurm or on a TPU VM. Needs only the standard library."""
