#!/usr/bin/env bash
# Compiles tests/fixtures/cubins/probe.cu, and keeps what nvdisasm says of it. It needs CUDA 13, and no GPU.
set -euo pipefail
cd "$(dirname "$0")/../tests/fixtures/cubins"
fixtures=$PWD
work=/tmp/kroof-cubins
mkdir "$work"
trap 'rm -r "$work"' EXIT
cp probe.cu "$work"
cd "$work"

targets=()
for architecture in 75 80 90 100 120; do
    targets+=(-gencode "arch=compute_$architecture,code=sm_$architecture")
    nvcc -cubin -lineinfo -arch "sm_$architecture" probe.cu
    nvdisasm --print-code --print-line-info-inline probe.cubin |
        sed -nE 's/^\s*\/\/## File "[^"]*probe.cu", line ([0-9]+).*/line \1/p; s/^(\.L_x_[0-9]+):/label \1/p; s/^\s*\/\*([0-9a-f]{4})\*\/\s*(.*\S)\s*;/\1 \2/p' \
            >"$fixtures/sm_$architecture.txt"
done
for mode in speed size; do
    nvcc -fatbin -lineinfo -Xfatbin=-compress-all --compress-mode "$mode" "${targets[@]}" probe.cu -o "$fixtures/$mode.fatbin"
done
nvcc -fatbin --compress-mode none -arch sm_90 probe.cu -o "$fixtures/without-lines.fatbin"
nvcc -fatbin -G -Xfatbin=-compress-all -gencode arch=compute_90,code=sm_90 probe.cu -o "$fixtures/debug.fatbin"
