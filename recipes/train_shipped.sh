#!/usr/bin/env bash
# Makes the shipped weights, as OUT/model. Run it again after an interruption, and it goes on.
#
#     recipes/train_shipped.sh IU NIH OUT [OPTION...]
#
# IU is what recipes/iu_training_set.py writes. It needs the extra `hf`, and the project's git history.
# On a CPU with bfloat16 instructions, add `--cpu_amp true`.
set -euo pipefail
iu=${1:?give the folders IU, NIH and OUT} nih=${2:?give NIH} out=${3:?give OUT}
options=("${@:4}")
root=$(dirname "$0")/..
configs=$root/bundle/configs
release=35f1738320c8f060ae1938cd22cfb122ab9a0dc2 # version 0.2.0
export MALLOC_MMAP_MAX_=0 MALLOC_TRIM_THRESHOLD_=17179869184 # else glibc faults every large tensor in anew

train() {
    local run=$out/$1
    [ -e "$run/model/model.json" ] || python -m monai.bundle run training --dataset_dir "['$iu','$nih']" \
        --output_dir "$run" --cache_dir "$out/cache" --resume true --checkpoint_minutes 5 \
        --meteor false --val_interval 100 "${@:2}" "${options[@]}"
}
train_tags() {
    train "$@" --config_file "['$configs/train.json','$configs/tags.json']"
}
fine_tune() {
    train_tags "$@" --frozen_stages 2 --batch_size 16 --positive_weight 2
}

# The teachers. The first is the EfficientNet-B0 of 0.2.0, whose own recipe is in that commit.
mkdir -p "$out/previous"
for file in model.json model.pt; do
    git -C "$root" show "$release:bundle/models/$file" >"$out/previous/$file"
done
fine_tune convnext --architecture#backbone convnext_atto.d2_in1k --architecture#backbone_args "{'drop_path_rate':0.1}" \
    --preprocessing#size 224 --rising_sizes "[128,128,160,192,224]" --tag_epochs 5 --tag_learning_rate 4e-4 --seed 1
fine_tune mobilenet --architecture#backbone mobilenetv3_large_100.ra_in1k \
    --architecture#backbone_args "{'drop_path_rate':0.1}" \
    --preprocessing#size 256 --rising_sizes "[128,160,192,224,256]" --tag_epochs 6 --tag_learning_rate 1e-3 --seed 2
train_tags dinov2 --architecture#backbone facebook/dinov2-small --architecture#backbone_stage 3 \
    --preprocessing#size 168 --frozen_stages 4 --tag_epochs 10 --batch_size 32 --head_learning_rate 5e-3

fine_tune student --teachers "['$out/previous','$out/convnext','$out/mobilenet','$out/dinov2']" \
    --architecture#backbone efficientnet_b0.ra_in1k --backbone_weights "$out/previous" \
    --preprocessing#size 256 --rising_sizes "[160,192,256]" --tag_epochs 3 --tag_learning_rate 6e-4 --augment_strength 1.25 \
    --ema_decay 0.998 --seed 3

train reports --config_file "$configs/train.json" --init_from "$out/student" \
    --architecture#hidden_size 128 --architecture#num_heads 4 --architecture#film_check true --half_precision true \
    --tag_epochs 0 --frozen_stages 4 --batch_size 16 --max_epochs 10 \
    --learning_rate 1.5e-3 --lr_decay 0.92 --betas "[0.9,0.999]" \
    --decoding#min_length 33 --decoding#samples 32 --decoding#least_share 0.3 \
    --validate#inferer '$pipeline.inferer(@spec, beam_size=1)' # the last epoch is kept, so quick reports will do

python "$root/recipes/fit_statements.py" "$out/reports" "$out/model" "$iu" "$nih" --false-alarms 0.13 0.2
python "$root/recipes/fit_context.py" "$out/model" "$nih"
