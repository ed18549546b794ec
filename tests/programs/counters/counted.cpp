// Kernels whose page faults and floating-point operations are known. Each argument names a scene to play.
#include <Kokkos_Core.hpp>

#include <dlfcn.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include <barrier>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <functional>
#include <map>
#include <string>
#include <thread>
#include <vector>

using Kokkos::Profiling::popRegion;
using Kokkos::Profiling::pushRegion;
using Work = std::function<void(int)>;

// Untouched memory: the first write to each page is one fault.
class Pages {
    const long size = sysconf(_SC_PAGESIZE), count;
    char *const memory;

  public:
    explicit Pages(long count)
        : count(count), memory(static_cast<char *>(mmap(nullptr, count * size, PROT_READ | PROT_WRITE,
                                                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))) {
        madvise(memory, count * size, MADV_NOHUGEPAGE);
    }
    ~Pages() { munmap(memory, count * size); }
    void touch(long page) const { static_cast<volatile char *>(memory)[page * size] = 1; }
    void touch_all() const {
        for (long page = 0; page < count; page++) touch(page);
    }
};

void launch(const std::string &label, int count, const Work &work, Kokkos::OpenMP space = {}) {
    Kokkos::parallel_for(label, Kokkos::RangePolicy<Kokkos::OpenMP>(space, 0, count), [&work](int i) { work(i); });
}

void touch(const std::string &label, int count) {
    Pages pages(count);
    launch(label, count, [&](int page) { pages.touch(page); });
}

// 20,000 and 5,000 faults in kernels, and 3,000 between them.
void faults() {
    pushRegion("outer");
    touch("touch", 20000);
    Pages(3000).touch_all();
    touch("touch_less", 5000);
    popRegion();
}

// Threads that start after the tool: one ends inside its kernel, and one outlives it.
void late_threads() {
    Pages first(6000), second(4000);
    launch("spawns", 1, [&](int) { std::thread([&] { first.touch_all(); }).join(); });
    std::barrier meet(2);
    std::jthread helper([&] {
        meet.arrive_and_wait();
        second.touch_all();
        meet.arrive_and_wait();
        meet.arrive_and_wait();
    });
    launch("delegates", 1, [&](int) { meet.arrive_and_wait(), meet.arrive_and_wait(); });
    meet.arrive_and_wait();
}

// Two threads are inside their kernels for as long as either works.
void overlap() {
    std::barrier meet(2);
    auto run = [&](const char *label, int count) {
        Kokkos::OpenMP space(1);
        Pages pages(count);
        launch("warm_up", 1, [](int) {}, space);
        meet.arrive_and_wait();
        launch(label, 1, [&](int) { meet.arrive_and_wait(), pages.touch_all(), meet.arrive_and_wait(); }, space);
    };
    std::jthread left(run, "left", 4000), right(run, "right", 12000);
}

// 10,000 launches of 20 microseconds, which take 7, 8 and 9 faults in turn.
void short_kernels() {
    using Clock = std::chrono::steady_clock;
    pushRegion("loop");
    for (int call = 0; call < 10000; call++) {
        Pages pages(7 + call % 3);
        launch("short", 1, [&](int) {
            auto end = Clock::now() + std::chrono::microseconds(20);
            pages.touch_all();
            while (Clock::now() < end) {}
        });
    }
    popRegion();
}

// One launch, with 200,000 faults at an even pace.
void long_kernel() {
    launch("long", 1, [](int) {
        for (int round = 0; round < 2000; round++) Pages(100).touch_all();
    });
}

void run_on(int cpu) {
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(cpu, &cpus);
    if (sched_setaffinity(0, sizeof cpus, &cpus)) std::abort();
}

// Kernels of 40,000 and 2,000 faults, on CPU 0 for half, all and none of their time.
void migrate() {
    launch("half", 1, [](int) {
        for (int round = 0; round < 100; round++) run_on(round % 2), Pages(400).touch_all();
    });
    for (int cpu : {0, 1}) {
        run_on(cpu);
        launch(cpu == 0 ? "all" : "none", 1, [](int) { Pages(2000).touch_all(); });
    }
}

// 25 rounds of: a scalar addition from memory, a 256-bit FMA on doubles, and a 128-bit multiplication on
// floats. That is 225 double and 100 single operations, and 200 bytes read.
#ifdef __x86_64__
__attribute__((target("avx2,fma"))) void arithmetic(int) {
    static const double small = 1e-5 / 7;
    double sum = 1.0 / 3;
    __m256d doubles = _mm256_set1_pd(1.0 / 3);
    __m128 floats = _mm_set1_ps(1.0f / 3);
    for (int round = 0; round < 25; round++) {
        asm volatile("vaddsd %1, %0, %0" : "+x"(sum) : "m"(small));
        asm volatile("vfmadd231pd %1, %1, %0" : "+x"(doubles) : "x"(_mm256_set1_pd(small)));
        asm volatile("vmulps %1, %0, %0" : "+x"(floats) : "x"(_mm_set1_ps(1.01f)));
    }
}
#else
void arithmetic(int) {}
#endif

// 50 launches that each do that 8 times.
void flops() {
    for (int call = 0; call < 50; call++) launch("mixed", 8, arithmetic);
}

// A region that does it 200 times itself, beside those launches and a copy.
void solver() {
    Kokkos::View<double *> from("from", 100), to("to", 100);
    pushRegion("solver");
    for (int step = 0; step < 200; step++) arithmetic(step);
    flops();
    Kokkos::deep_copy(to, from);
    popRegion();
}

// A kernel does it 8 times itself: in its own code, in a region, and in a region on each thread (of two).
// It also launches a kernel that does it 40 times and sleeps.
void nested() {
    for (int call = 0; call < 5; call++) {
        uint64_t outer;
        Kokkos::Tools::beginParallelFor("outer", 0, &outer);
        for (int step = 0; step < 4; step++) arithmetic(step);
        pushRegion("part");
        arithmetic(0), arithmetic(1);
        launch("inner", 1, [](int) {
            for (int step = 0; step < 40; step++) arithmetic(step);
            usleep(20000);
        });
        popRegion();
#pragma omp parallel
        pushRegion("in_team"), arithmetic(0), popRegion();
        Kokkos::fence("within");
        Kokkos::Tools::endParallelFor(outer);
    }
}

// A kernel that does it 100 times on each of CPUs 0 and 1.
void flops_on_two() {
    launch("on_two", 1, [](int) {
        for (int step = 0; step < 200; step++) run_on(step / 100), arithmetic(step);
    });
}

// 20 launches that each do 2,000,000 operations and read 16 MB, for a real PMU.
void dot() {
    Kokkos::View<double *> x("x", 1000000), y("y", 1000000);
    double sum;
    for (int call = 0; call < 20; call++)
        Kokkos::parallel_reduce("dot", x.size(), [=](long i, double &part) { part += x(i) * y(i); }, sum);
}

// What the program can see of the tool.
void surroundings() {
    rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    std::vector<int> opened;
    for (int fd; opened.size() < 1000 && (fd = open("/", O_RDONLY)) >= 0;) opened.push_back(fd);
    for (int fd : opened) close(fd);
    struct sigaction action;
    sigaction(SIGPROF, nullptr, &action);
    std::printf("process limit=%ld openable=%zu sigprof_handled=%d\n", long(limit.rlim_cur), opened.size(),
                action.sa_handler != SIG_DFL);
    std::fflush(stdout);
    if (std::system("echo child counters=$(ls -l /proc/$$/fd | grep -c perf_event)")) std::abort();
}

template <class Function> Function *find(const char *name) {
    return reinterpret_cast<Function *>(dlsym(RTLD_DEFAULT, name));
}

// Kokkos 5 cannot be initialised twice, so the tool is told directly.
void restart() {
    find<void()>("kokkosp_finalize_library")();
    find<void(int, uint64_t, uint32_t, void *)>("kokkosp_init_library")(0, 20240906, 0, nullptr);
}

// Needs uses_papi.c.
void own_papi() {
    auto work = [] { launch("inside", 1, [](int) { Pages(7000).touch_all(); }); };
    std::printf("own faults=%lld\n", find<long long(void (*)())>("count_page_faults")(work));
}

int main(int argc, char **argv) {
    Kokkos::ScopeGuard kokkos(argc, argv);
    const std::map<std::string, void (*)()> scenes = {
        {"faults", faults},       {"late_threads", late_threads}, {"overlap", overlap},
        {"short", short_kernels}, {"long", long_kernel},          {"migrate", migrate},
        {"flops", flops},         {"dot", dot},                   {"surroundings", surroundings},
        {"restart", restart},     {"own_papi", own_papi},         {"solver", solver},
        {"nested", nested},       {"flops_on_two", flops_on_two},
    };
    // The first launch also faults in the code and the stacks of the workers.
    touch("warm_up_team", 1000);
    for (int i = 1; i < argc; i++) scenes.at(argv[i])();
}
