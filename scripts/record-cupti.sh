#!/bin/bash
# Records what a real GPU returns for the GPU examples, as the fixtures that the tests replay.
#
#   scripts/record-cupti.sh FOLDER_OF_BUILT_GPU_EXAMPLES [OUTPUT_FOLDER]
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
examples=${1:?usage: $0 FOLDER_OF_BUILT_GPU_EXAMPLES [OUTPUT_FOLDER]}
output=${2:-$root/tests/fixtures/cupti}
toolkit=${CUDA_HOME:-/usr/local/cuda}
export KOKKOS_TOOLS_LIBS
KOKKOS_TOOLS_LIBS=$(mktemp --suffix .so)
trap 'rm -f "$KOKKOS_TOOLS_LIBS"' EXIT

g++ -O1 -shared -fPIC -Wno-deprecated-declarations -o "$KOKKOS_TOOLS_LIBS" "$root/tests/programs/gpu/recorder.cpp" \
    -I"$toolkit"/{,extras/CUPTI/}include -L"$toolkit"/{lib64,lib64/stubs,extras/CUPTI/lib64} \
    -Wl,-rpath="$toolkit"/{lib64,extras/CUPTI/lib64} -lcupti -lcuda

metrics=(
    smsp__sass_thread_inst_executed_op_{d,f,h}{add,mul,fma}_pred_on.sum
    {sm__ops_path_tensor_src_fp64,gpu__time_duration,dram__bytes,lts__t_bytes,l1tex__t_bytes,smsp__inst_executed}.sum
    smsp__sass_average_data_bytes_per_sector_mem_global_op_{ld,st}.pct
    dram__bytes.sum.per_second sm__throughput.avg.pct_of_peak_sustained_elapsed
)

mkdir -p "$output"
# record PROGRAM [ARGUMENT...]
record() {
    export RECORD_TO=$output/$1.txt
    : >"$RECORD_TO"
    "$examples/$1" "${@:2}" | sed 's/^/# /' >"$output/$1.out"
    RECORD_METRICS=$(IFS=,; echo "${metrics[*]}") "$examples/$1" "${@:2}" >/dev/null
    cat "$output/$1.out" >>"$RECORD_TO"
    rm "$output/$1.out"
}
record known_work --repeats 4
record outside_kokkos
record streams
