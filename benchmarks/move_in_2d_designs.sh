#!/usr/bin/env bash
# Trains the paper's four conditioning designs briefly at the small size, and scores them.
# Usage: benchmarks/move_in_2d_designs.sh DATASET WORKDIR
set -euo pipefail
data=$1 work=$2 runs=()

for timestep in adaln in_context; do
  for scene in in_context cross_attention; do
    runs+=("$work/$timestep-$scene")
    motion-jax train --config move_in_2d:small --workdir "${runs[-1]}" --config.data="$data" \
      --config.steps=1500 --config.network.text=in_context --config.conditions.floor=false --config.conditions.known_share=0 \
      --config.network.timestep=$timestep --config.network.scene=$scene
  done
done
motion-jax evaluate "${runs[@]}" --seeds 3 --clips 160
