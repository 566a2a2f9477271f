#!/usr/bin/env bash
# The HUMOS paper's ablation, with its architecture and loss weights at a size that suits a CPU.
# Usage: humos_ablation.sh DATASET OUT. Running it again resumes.
set -euo pipefail
data=$1 out=$2

train() {
  motion-jax train --config humos:paper --workdir "$out/$1" --config.data="$data" \
    --config.{frames=40,batch_size=16,targets=random,remat=false} \
    --config.network.{latent=128,identity=32,layers=2,hidden=256,dropout=0} "${@:2}"
}
second_stage=(--config.{init_from="$out/stage_one",autoencoder_fraction=0,steps=1200,learning_rate=1e-4})

train stage_one --config.{autoencoder_fraction=1,steps=8000,learning_rate=7e-4}
train cycle "${second_stage[@]}" --config.loss.{penetrate,float,slide,dynamics}=0
train physics "${second_stage[@]}" --config.loss.dynamics=0
train dynamics "${second_stage[@]}"
motion-jax evaluate "$out"/{stage_one,cycle,physics,dynamics} --protocol paper --no-refine
