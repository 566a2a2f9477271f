#!/usr/bin/env bash
# Plans each paper's train step for three TPU slices, and prints one JSON object for each.
#
#     benchmarks/plans.sh STYLES_DATASET [--simulate] [--config.KEY=VALUE ...]
#
# HUMOS gets a body of SMPL-H's size, LPN its dataset's 25 joints, and Move-in-2D stand-ins as wide
# as its encoders.
set -euo pipefail
styles=$1
shift
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
python -c 'import sys, pathlib, benchmarks.synthetic_body as b; b.write_smplh_folder(pathlib.Path(sys.argv[1]))' "$scratch/body"

plans() {
  local large=$1
  shift
  motion-jax plan --json --topology v5e-16 "$@"
  motion-jax plan --json --topology v5e-64 "$@"
  motion-jax plan --json --topology v5e-256 --config.batch_size="$large" --config.fsdp=4 "$@"
}

plans 1024 --config humos:paper --body "$scratch/body" --config.{targets=random,remat=false} "$@"
plans 4096 --config lpn:paper --config.data="$styles" "$@"
plans 2048 --config move_in_2d:paper --config.encoders.{text=plain:512,scene=plain:768} "$@"
