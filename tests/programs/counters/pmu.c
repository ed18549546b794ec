// A stand-in for the PMU of an Intel Skylake, for LD_PRELOAD on machines that have none.
//
// Each hardware event is opened as a software event of the real kernel, so threads, inheritance, groups
// and times are real. Only the limit on counters and the values are played here:
//   FP_ARITH (event C7)    floating-point instructions, each trapped and decoded (needs PMU_TRAP=1)
//   FP_FLOPS (event C8)    their operations, on an efficiency core
//   the cache-line events  the lines that those instructions read. Only a sweep that repeats the one before
//                          it finds its data cached: in an L2 of 16 KiB, or else in L3
//   cycles                 nanoseconds on the CPU
//   raw event EE           page faults times the unit mask
//   anything else          page faults
//
// PMU_COUNTERS=N  has N counters (4; 0 for no PMU)     PMU_WATCHDOG=1  one of them is taken
// PMU_PARANOID=N  plays that perf_event_paranoid       PMU_FMA_ONCE=1  has a defect: FMA counts once
// PMU_ONLY_CPU=N  binds every event to that CPU, so that the kernel itself reports missed time
// PMU_HYBRID=1    makes CPU 1 an efficiency core, with a PMU of its own
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>
#include <xmmintrin.h>

enum { MAX_FD = 4096, MAX_GROUP = 32, TRAP_FLAG = 0x100 };
enum { ATOM_PMU = 10, L2_BYTES = 16 << 10 };
enum Kind { SOFTWARE, FAULTS, ARITHMETIC, OPERATIONS, LINES };
enum Level { L2, L3, DRAM };

struct Event {
    bool open, grouped, pinned, enabled, starved;
    enum Kind kind;
    enum Level level;
    int leader, thread, cpu, mask, size, members[MAX_GROUP];
    atomic_ulong played;
};

static struct Event events[MAX_FD];
static int end_fd;
static atomic_int open_played;
static bool trapping, fma_once;
// The run of consecutive reads that is under way, and the one before it.
static __thread __attribute__((tls_model("initial-exec"))) struct Sweep { uintptr_t start, end; } sweep, last_sweep;

#define REAL(name) \
    ({ \
        static __typeof__(&name) real; \
        real ? real : (real = dlsym(RTLD_NEXT, #name)); \
    })

static int setting(const char *name, int otherwise) {
    return getenv(name) ? atoi(getenv(name)) : otherwise;
}

static int refuse(int error) {
    errno = error;
    return -1;
}

static struct Event *event_at(int fd) {
    return fd >= 0 && fd < MAX_FD && events[fd].open ? &events[fd] : NULL;
}

static bool is_played(const struct Event *event) { return event->kind >= ARITHMETIC; }

static int counters_of(const struct Event *leader) {
    int used = 0;
    for (int i = 0; i < leader->size; i++) used += events[leader->members[i]].kind != SOFTWARE;
    return used;
}

static enum Kind kind_of(const struct perf_event_attr *attr) {
    int code = attr->config & 0xffff;
    if (attr->type == PERF_TYPE_SOFTWARE) return SOFTWARE;
    if (attr->type == ATOM_PMU && (code & 0xff) == 0xc8) return OPERATIONS;
    if (attr->type != PERF_TYPE_RAW) return FAULTS;
    if ((code & 0xff) == 0xc7) return ARITHMETIC;
    return code == 0x0151 || code == 0x1ff1  || code == 0x412e ? LINES : FAULTS;
}

static void trap_this_thread(void) {
    if (trapping) _mm_setcsr(_mm_getcsr() & ~_MM_MASK_INEXACT);
}

static int open_event(struct perf_event_attr attr, int thread, int cpu, int leader, long flags) {
    int paranoid = setting("PMU_PARANOID", 0), counters = setting("PMU_COUNTERS", 4);
    if (paranoid > 2 || (paranoid == 2 && !attr.exclude_kernel)) return refuse(EACCES);
    struct Event event = {.open = true, .kind = kind_of(&attr), .mask = 1, .pinned = attr.pinned};
    event.cpu = event_at(leader) ? event_at(leader)->cpu : setting("PMU_ONLY_CPU", cpu);
    if (event.kind != SOFTWARE) {
        bool generic = attr.type == PERF_TYPE_HARDWARE;
        // The real kernel then refuses a group that mixes the PMUs.
        if (setting("PMU_HYBRID", 0)) event.cpu = attr.type == ATOM_PMU || attr.config >> 32 == ATOM_PMU;
        event.level = (attr.config & 0xff) == 0x51 ? L2 : (attr.config & 0xff) == 0x2e ? DRAM : L3;
        if (counters == 0 || (generic && attr.config == PERF_COUNT_HW_BUS_CYCLES)) return refuse(ENOENT);
        if (event_at(leader) && counters_of(event_at(leader)) == counters) return refuse(EINVAL);
        if (is_played(&event) || (attr.config & 0xff) == 0xee) event.mask = attr.config >> 8 & 0xff;
        bool cycles = generic && (uint32_t)attr.config == PERF_COUNT_HW_CPU_CYCLES;
        attr.type = PERF_TYPE_SOFTWARE;
        attr.config = cycles ? PERF_COUNT_SW_TASK_CLOCK : PERF_COUNT_SW_PAGE_FAULTS;
    }
    int fd = REAL(syscall)(SYS_perf_event_open, &attr, thread, event.cpu, leader, flags);
    if (fd < 0) return fd;
    if (fd >= MAX_FD) abort();
    event.grouped = attr.read_format & PERF_FORMAT_GROUP;
    event.thread = thread ? thread : gettid();
    event.leader = leader < 0 ? fd : leader;
    events[fd] = event;
    events[event.leader].members[events[event.leader].size++] = fd;
    if (fd >= end_fd) end_fd = fd + 1;
    open_played += is_played(&event);
    // A flush cannot be seen here, so new events start with empty caches.
    sweep = last_sweep = (struct Sweep){0};
    if (event.kind == LINES) trap_this_thread();
    return fd;
}

long syscall(long number, ...) {
    long a[6];
    va_list list;
    va_start(list, number);
    for (int i = 0; i < 6; i++) a[i] = va_arg(list, long);
    va_end(list);
    if (number == SYS_perf_event_open) return open_event(*(struct perf_event_attr *)a[0], a[1], a[2], a[3], a[4]);
    return REAL(syscall)(number, a[0], a[1], a[2], a[3], a[4], a[5]);
}

// A group that is enabled while the counters are taken never counts again.
int ioctl(int fd, unsigned long request, ...) {
    va_list list;
    va_start(list, request);
    void *argument = va_arg(list, void *);
    va_end(list);
    struct Event *event = event_at(fd);
    if (event && request == PERF_EVENT_IOC_DISABLE) event->enabled = false;
    if (event && request == PERF_EVENT_IOC_ENABLE) {
        int used = 0;
        event->enabled = true;
        for (struct Event *other = events; other < events + end_fd; other++)
            if (other->open && other->enabled && !other->starved && other->thread == event->thread &&
                other->cpu == event->cpu)
                used += counters_of(other);
        event->starved |= counters_of(event) && used > setting("PMU_COUNTERS", 4) - setting("PMU_WATCHDOG", 0);
        trap_this_thread();
    }
    return REAL(ioctl)(fd, request, argument);
}

static uint64_t value_of(const struct Event *event, uint64_t real) {
    if (events[event->leader].starved) return 0;
    if (event->kind == ARITHMETIC || event->kind == OPERATIONS) return event->played;
    return event->kind == LINES ? event->played / 64 : real * event->mask;
}

ssize_t read(int fd, void *buffer, size_t size) {
    struct Event *event = event_at(fd);
    if (event && event->starved && event->pinned) return 0;
    ssize_t bytes = REAL(read)(fd, buffer, size);
    if (!event || bytes <= 0) return bytes;
    uint64_t *words = buffer;
    if (!event->grouped) {
        words[0] = value_of(event, words[0]);
        return bytes;
    }
    uint64_t *values = words + bytes / 8 - event->size;
    for (int i = 0; i < event->size; i++) values[i] = value_of(&events[event->members[i]], values[i]);
    if (event->starved && values == words + 3) words[2] = 0;
    return bytes;
}

int close(int fd) {
    if (event_at(fd)) {
        events[fd].open = false;
        open_played -= is_played(&events[fd]);
    }
    return REAL(close)(fd);
}

static int file_with(const char *text) {
    int fd = memfd_create("stand-in", MFD_CLOEXEC);
    return pwrite(fd, text, strlen(text), 0) < 0 ? -1 : fd;
}

int open64(const char *path, int flags, ...) {
    va_list list;
    va_start(list, flags);
    int mode = va_arg(list, int);
    va_end(list);
    if (!strcmp(path, "/proc/cpuinfo"))
        return file_with("vendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel\t\t: 85\nmodel name\t: Stand-in\n");
    static const char *const caches[][2] = {{"/cache/index0/size", "4K\n"}, {"/cache/index2/size", "16K\n"}};
    static const char *const pmus[][2] = {
        {"/cpu_core/type", "4\n"}, {"/cpu_core/cpus", "0\n"}, {"/cpu_atom/type", "10\n"}, {"/cpu_atom/cpus", "1\n"}};
    for (int i = 0; i < 2 && trapping; i++)
        if (strstr(path, caches[i][0])) return file_with(caches[i][1]);
    for (int i = 0; i < 4 && setting("PMU_HYBRID", 0); i++)
        if (strstr(path, pmus[i][0])) return file_with(pmus[i][1]);
    if (!strcmp(path, "/proc/sys/kernel/perf_event_paranoid") && getenv("PMU_PARANOID"))
        return file_with(getenv("PMU_PARANOID"));
    return REAL(open64)(path, flags, mode);
}

struct Instruction {
    int mask, retired, lanes, bytes_read;
    // The register that holds the address, where that is all there is to it; else -1.
    int base;
};

// Tells SSE, AVX and AVX-512 arithmetic apart, as FP_ARITH's unit masks do.
static struct Instruction decode(const uint8_t *code) {
    int prefix = 0, map = 1, length = 0, wide = 0, rex = -1;
    if (code[0] == 0xc5) {
        prefix = code[1] & 3, length = code[1] >> 2 & 1, code += 2;
    } else if (code[0] == 0xc4) {
        map = code[1] & 31, wide = code[2] >> 7, prefix = code[2] & 3, length = code[2] >> 2 & 1, code += 3;
    } else if (code[0] == 0x62) {
        map = code[1] & 7, wide = code[2] >> 7, prefix = code[2] & 3, length = code[3] >> 5 & 3, code += 4;
    } else {
        for (rex = 0; *code != 0x0f; code++) {
            prefix = *code == 0x66 ? 1 : *code == 0xf3 ? 2 : *code == 0xf2 ? 3 : prefix;
            if (*code >> 4 == 4) rex = *code;
        }
        code++;
    }
    int opcode = code[0];
    bool fused = map == 2 && opcode >= 0x96 && opcode <= 0xbf;
    if (!fused && !(map == 1 && strchr("\x51\x58\x59\x5c\x5e", opcode))) return (struct Instruction){0};
    bool scalar = fused ? (opcode & 15) >= 8 && opcode & 1 : prefix >= 2;
    bool single = fused ? !wide : prefix % 2 == 0;
    int bytes = scalar ? (single ? 4 : 8) : 16 << length;
    return (struct Instruction){
        .mask = 1 << ((scalar ? 0 : 2 + 2 * length) + single),
        .retired = fused && !fma_once ? 2 : 1,
        .lanes = bytes / (single ? 4 : 8),
        .bytes_read = code[1] >> 6 == 3 ? 0 : bytes,
        .base = rex >= 0 && code[1] >> 6 == 0 && (code[1] & 6) != 4 ? (rex & 1) << 3 | (code[1] & 7) : -1,
    };
}

static enum Level source_of(struct Instruction instruction, const greg_t *registers) {
    static const int numbered[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
                                   REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
    if (!instruction.bytes_read || instruction.base < 0) return DRAM;
    uintptr_t address = registers[numbered[instruction.base]];
    if (address != sweep.end && sweep.end - sweep.start > 64) last_sweep = sweep;
    if (address != sweep.end) sweep.start = address;
    sweep.end = address + instruction.bytes_read;
    size_t cached = sweep.start == last_sweep.start ? last_sweep.end - last_sweep.start : 0;
    return !cached ? DRAM : cached <= L2_BYTES ? L2 : L3;
}

// An inexact result traps. The instruction is counted, and then run once with the trap masked.
static void on_arithmetic(int signal, siginfo_t *info, void *saved) {
    (void)signal, (void)info;
    mcontext_t *machine = &((ucontext_t *)saved)->uc_mcontext;
    struct Instruction instruction = decode((const uint8_t *)machine->gregs[REG_RIP]);
    enum Level source = source_of(instruction, machine->gregs);
    // A thread without counters of its own has inherited those of the first.
    int thread = getpid(), self = gettid();
    for (struct Event *event = events; event < events + end_fd; event++)
        if (event->open && event->thread == self) thread = self;
    for (struct Event *event = events; event < events + end_fd; event++) {
        if (!event->open || event->thread != thread || !events[event->leader].enabled) continue;
        if (event->cpu >= 0 && event->cpu != sched_getcpu()) continue;
        if (event->kind == ARITHMETIC && event->mask & instruction.mask) event->played += instruction.retired;
        if (event->kind == OPERATIONS && event->mask & (instruction.mask & 0xaa ? 2 : 1))
            event->played += instruction.retired * instruction.lanes;
        if (event->kind == LINES && event->level <= source) event->played += instruction.bytes_read;
    }
    machine->fpregs->mxcsr |= _MM_MASK_INEXACT;
    // With nothing to count, the thread runs free until it next enables an event.
    if (open_played) machine->gregs[REG_EFL] |= TRAP_FLAG;
}

static void after_step(int signal, siginfo_t *info, void *saved) {
    (void)signal, (void)info;
    mcontext_t *machine = &((ucontext_t *)saved)->uc_mcontext;
    machine->fpregs->mxcsr &= ~_MM_MASK_INEXACT;
    machine->gregs[REG_EFL] &= ~TRAP_FLAG;
}

// The two signals stay ours, and unblocked.
int sigaction(int signal, const struct sigaction *action, struct sigaction *old) {
    return REAL(sigaction)(signal, trapping && (signal == SIGFPE || signal == SIGTRAP) ? NULL : action, old);
}

int pthread_sigmask(int how, const sigset_t *signals, sigset_t *old) {
    if (!signals) return REAL(pthread_sigmask)(how, NULL, old);
    sigset_t others = *signals;
    sigdelset(&others, SIGFPE);
    sigdelset(&others, SIGTRAP);
    return REAL(pthread_sigmask)(how, &others, old);
}

__attribute__((constructor)) static void start(void) {
    if (!setting("PMU_TRAP", 0)) return;
    sigaction(SIGFPE, &(struct sigaction){.sa_sigaction = on_arithmetic, .sa_flags = SA_SIGINFO}, NULL);
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = after_step, .sa_flags = SA_SIGINFO}, NULL);
    fma_once = setting("PMU_FMA_ONCE", 0);
    trapping = true;
    trap_this_thread();
}
