#!/usr/bin/env bash
# Table 1 of Sulimowicz, Ahmad and Aved (2018), through the spcrf commands, on one core.
# Usage: reproduce.sh DATA OUT. DATA is one data set, or a folder that holds those named in $SETS.
set -euo pipefail
export LC_ALL=C
data=$1 out=$2
radii=(6.5 9.5 15)
# Each model, with its number of mean-shift layers.
models=(densecrf:0 dense-potts:1 dense-potts3:3 sp-crf:1 dense-ho:1 dense-ho2:2 balanced:2)

# Prints the milliseconds an image that a command takes.
per_image() {
    local TIMEFORMAT=%R seconds
    seconds=$({ time "$@" --jobs 1 --quiet 2>&3; } 3>&2 2>&1) || return
    awk "BEGIN { printf \"%.0f\", 1000 * $seconds / $count }"
}

table() {
    local set=$1 work=$2 masks=() options=(--classes "$1/classes.txt")
    count=$(find "$set/logits" -type f | wc -l)
    # CamVid marks unlabelled pixels with the id after its last class.
    [[ $set == *camvid* ]] && options+=(--void 11)
    rm -rf "$work"

    for radius in "${radii[@]}"; do
        spcrf segment "$set/images" -o "$work/segments-$radius" --color-radius "$radius" --quiet
    done
    printf '\n%s\n\n%-14s %22s %22s\n' "$set" model "ms, given segments" "ms, segmenting too"
    for entry in "${models[@]}"; do
        local model=${entry%:*} layers=() given whole
        for radius in "${radii[@]:0:${entry#*:}}"; do
            layers+=(--segments "$work/segments-$radius")
        done
        local refine=(spcrf refine "$set/images" "$set/logits" --model "$model")
        given=$(per_image "${refine[@]}" -o "$work/$model" ${layers[@]+"${layers[@]}"})
        whole=$(per_image "${refine[@]}" -o "$work/whole/$model")
        printf '%-14s %22s %22s\n' "$model" "$given" "$whole"
        masks+=("$work/$model")
    done
    echo
    spcrf evaluate "$set/logits" "${masks[@]}" --truth "$set/labels" "${options[@]}" --quiet
}

if [[ -d $data/logits ]]; then
    sets=("$data")
else
    sets=()
    for name in ${SETS:-msrc_hq voc_test camvid}; do sets+=("$data/$name"); done
fi
# Compile first, so that no time in the table includes it.
for model in dense-potts balanced; do
    rm -rf "$out/warm-up"
    spcrf refine "$(dirname "$0")"/../sample_data/{images,scores} -o "$out/warm-up" --model $model -q
done
for set in "${sets[@]}"; do
    table "$set" "$out/$(basename "$set")"
done
