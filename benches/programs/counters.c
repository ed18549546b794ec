// Times the tool's hooks against the bare reads that they need, turn and turn about in one process.
//
// Usage: counters TOOL_LIBRARY perf|papi THREADS      the cost of a launch
//        counters TOOL_LIBRARY run THREADS            the time of 100,000 kernels of 20 microseconds
#define _GNU_SOURCE
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <papi.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define MUST(condition) \
    if (!(condition)) fprintf(stderr, "failed: %s\n", #condition), exit(1)
// PAPI is looked up, not linked: kroof keeps out of the way of a program that links it.
#define PAPI(name) ((__typeof__(&PAPI_##name))dlsym(papi, "PAPI_" #name))

enum { MAX_THREADS = 256, ROUNDS = 101 };
static int threads, ids[MAX_THREADS], handles[MAX_THREADS];
static pthread_barrier_t started;
static void (*begin)(const char *, uint32_t, uint64_t *), (*end)(uint64_t);
static __typeof__(&PAPI_read) papi_read;

// PAPI attaches only where a hardware event opens, so on any machine one does: as a software event.
long syscall(long number, ...) {
    static __typeof__(&syscall) real;
    long a[6];
    va_list list;
    va_start(list, number);
    for (int i = 0; i < 6; i++) a[i] = va_arg(list, long);
    va_end(list);
    struct perf_event_attr *attr = (void *)a[0];
    if (number == SYS_perf_event_open && attr->type == PERF_TYPE_HARDWARE) attr->type = PERF_TYPE_SOFTWARE;
    if (!real) real = dlsym(RTLD_NEXT, "syscall");
    return real(number, a[0], a[1], a[2], a[3], a[4], a[5]);
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

static void *idle(void *id) {
    *(int *)id = gettid();
    pthread_barrier_wait(&started);
    for (;;) pause();
    return NULL;
}

static int open_perf(int thread) {
    int events[] = {PERF_COUNT_SW_PAGE_FAULTS, PERF_COUNT_SW_TASK_CLOCK, PERF_COUNT_SW_PAGE_FAULTS_MIN,
                    PERF_COUNT_SW_PAGE_FAULTS_MAJ};
    int leader = -1;
    for (int i = 0; i < 4; i++) {
        struct perf_event_attr attr = {
            .type = PERF_TYPE_SOFTWARE, .size = sizeof attr, .config = events[i], .inherit = 1, .exclude_kernel = 1,
            .read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING};
        int event = syscall(SYS_perf_event_open, &attr, thread, -1, leader, 0);
        MUST(event >= 0);
        if (i == 0) leader = event;
    }
    return leader;
}

static int open_papi(int thread) {
    const char *events[] = {"perf::PAGE-FAULTS", "perf::TASK-CLOCK", "perf::MINOR-FAULTS", "perf::MAJOR-FAULTS"};
    void *papi = dlopen(getenv("KROOF_PAPI_LIBRARY"), RTLD_NOW);
    int set = PAPI_NULL;
    MUST(papi && !PAPI(create_eventset)(&set) && !PAPI(assign_eventset_component)(set, 0));
    PAPI_option_t option = {.inherit = {set, PAPI_INHERIT_ALL}};
    MUST(!PAPI(attach)(set, thread) && !PAPI(set_opt)(PAPI_INHERIT, &option));
    for (int i = 0; i < 4; i++) MUST(!PAPI(add_named_event)(set, events[i]));
    MUST(!PAPI(start)(set));
    papi_read = PAPI(read);
    return set;
}

static void bare_reads(void) {
    long long values[7];
    for (int i = 0; i < 2 * threads; i++)
        MUST(papi_read ? !papi_read(handles[i % threads], values) : read(handles[i % threads], values, sizeof values) > 0);
}

static void launch_for(double nanoseconds) {
    uint64_t id;
    begin("kernel", 1 << 24, &id);
    if (nanoseconds > 0)
        for (double until = now() + nanoseconds; now() < until;) {}
    end(id);
}

static void launch(void) { launch_for(0); }

static double time_of(void (*step)(void)) {
    int steps = 2000 / threads;
    double start = now();
    for (int i = 0; i < steps; i++) step();
    return (now() - start) / steps;
}

static int ascending(const void *a, const void *b) { return *(double *)a > *(double *)b ? 1 : -1; }

static double median(double *values) {
    qsort(values, ROUNDS, sizeof *values, ascending);
    return values[ROUNDS / 2];
}

int main(int argc, char **argv) {
    MUST(argc == 4 && (threads = atoi(argv[3])) > 0 && threads <= MAX_THREADS);
    pthread_barrier_init(&started, NULL, threads);
    ids[0] = gettid();
    for (int i = 1; i < threads; i++) MUST(!pthread_create(&(pthread_t){0}, NULL, idle, &ids[i]));
    pthread_barrier_wait(&started);

    void *tool = dlopen(argv[1], RTLD_NOW);
    MUST(tool);
    begin = dlsym(tool, "kokkosp_begin_parallel_for");
    end = dlsym(tool, "kokkosp_end_parallel_for");
    ((void (*)(int, uint64_t, uint32_t, void *))dlsym(tool, "kokkosp_init_library"))(0, 20240906, 0, NULL);
    if (!strcmp(argv[2], "run")) {
        double start = now();
        for (int i = 0; i < 100000; i++) launch_for(20e3);
        printf("run seconds=%f\n", (now() - start) / 1e9);
    } else {
        for (int i = 0; i < threads; i++) handles[i] = strcmp(argv[2], "papi") ? open_perf(ids[i]) : open_papi(ids[i]);
        double bare[ROUNDS], hooks[ROUNDS];
        for (int round = 0; round < ROUNDS; round++) bare[round] = time_of(bare_reads), hooks[round] = time_of(launch);
        printf("launch bare=%f hooks=%f\n", median(bare), median(hooks));
    }
    ((void (*)(void))dlsym(tool, "kokkosp_finalize_library"))();
}
