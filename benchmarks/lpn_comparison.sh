#!/usr/bin/env bash
# Trains and scores the seven models of the LPN paper's table. Running it again resumes.
# Usage: lpn_comparison.sh DATASET OUT [TRAIN FLAGS]. Without flags, at a size that suits a CPU.
set -euo pipefail
data=$1 out=$2
shift 2
if (($# == 0)); then
  # Only LPN has the phases that three of the noises act on, so all seven go without those.
  set -- --config lpn:small --config.{steps=1500,styles_per_batch=1,network.hidden=128} \
    --config.noise.{amplitude,phase,slowing}=0
fi

models=({pfnn,lpn}-{one_hot,residual} {pfnn,mann,lpn}-film)
for model in "${models[@]}"; do
  motion-jax train "$@" --config.data="$data" --workdir "$out/$model" \
    --config.network.{gating="${model%-*}",styling="${model#*-}"}
done
motion-jax evaluate "${models[@]/#/$out/}"
