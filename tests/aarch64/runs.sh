# shellcheck shell=dash
# What runs on the emulated machine. check.py judges the files.
export PATH=/bin HOME=/tmp OMP_NUM_THREADS=2 OMP_PROC_BIND=false OMP_WAIT_POLICY=passive

# run NAME COMMAND...: in the folder NAME, which also gets its output and its status.
run() {
    mkdir "/results/$1" && cd "/results/$1" && shift || exit
    "$@" >stdout 2>stderr
    echo $? >status
    rm -f written
}

# On so slow a machine, a blocked thread's stack is read only every 200 ms.
run activities env PHASE_SECONDS=0.7 kroof run -c wall_clock,samples -- scenes activities

KOKKOS_TOOLS_LIBS=$(kroof lib-path 2>/dev/null)
export KOKKOS_TOOLS_LIBS
run paused scenes paused
run kernels env KROOF_COMPONENTS=roofline,perf KROOF_OUTPUT=out scenes parts
export KROOF_COMPONENTS=wall_clock,cpu_clock,memory,samples
run unnamed scenarios unnamed
run worker_overflow scenarios overflow

open='push solve for fill end for last'
# shellcheck disable=SC2086 # a host's script is a list of words
{
    run _exit host init $open _exit 3
    run _exit_in_handler host init $open _exit-on 15 raise 15
    run pass_on_term host init pass-on 15 $open raise 15 finalize
    run pass_on_segv host init pass-on 11 $open raise 11 finalize
    run thread_overflow host init $open thread '{' overflow '}' join
}
run fork host init push r for step end fork '{' for step end _exit 0 '}' fork '{' for step end pop finalize '}' \
    fork '{' raise 15 '}' pop finalize
