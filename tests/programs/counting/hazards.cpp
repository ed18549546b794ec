// Kernels that are hard to follow, between direct calls of the tool's hooks.
// Usage: hazards NAME [ARGUMENT...]. Each `share()` is 200,000 FLOPs. A failed check exits with 1.

#include <dlfcn.h>
#include <omp.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xmmintrin.h>

#include <atomic>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#define CHECK(condition) ((condition) ? void() : (std::fprintf(stderr, "failed: %s\n", #condition), _exit(1)))

void* tool;
char** arguments;
void (*begin_kernel)(const char*, std::uint32_t, std::uint64_t*);
void (*end_kernel)(std::uint64_t);
void (*push_region)(const char*), (*pop_region)();

template <class Function>
void find(Function*& function, void* library, const char* name) {
  function = reinterpret_cast<Function*>(dlsym(library, name));
  CHECK(function);
}

enum Backend : std::uint32_t { OpenMP = 1, Threads = 6 };

template <class Body>
void kernel(const char* label, Body body, Backend backend = OpenMP) {
  std::uint64_t id;
  begin_kernel(label, backend << 24, &id);
  body();
  end_kernel(id);
}

__attribute__((noipa)) void share() {
  volatile double seed = 1;
  double x = seed;
  for (int i = 0; i < 100000; ++i) x = x * 0.5 + 1;
  seed = x;
  CHECK(seed == 2);
}

void team_of(int threads) {
#pragma omp parallel num_threads(threads)
  share();
}

void changing_teams() {
  for (int threads : {2, 5, 1, 3}) kernel("work", [&] { team_of(threads); });
}

void nested_teams() {
  omp_set_max_active_levels(2);
  kernel("work", [] {
#pragma omp parallel num_threads(2)
    team_of(3);
  });
}

void loops_and_sections() {
  kernel("work", [] {
#pragma omp parallel for schedule(dynamic) num_threads(3)
    for (int i = 0; i < 7; ++i) share();
#pragma omp parallel sections num_threads(2)
    {
      share();
#pragma omp section
      share();
    }
  });
}

// What Clang makes of a parallel region, with more values than fit in registers.
void llvm_fork() {
  using Member = void(int*, int*, long, long, long, long, long, long);
  void (*fork_call)(const void*, int, Member*, ...);
  find(fork_call, RTLD_DEFAULT, "__kmpc_fork_call");
  static const struct { int reserved, flags, more[2]; const char* source; } place{0, 2, {}, ";;;0;0;;"};
  omp_set_num_threads(3);
  Member* member = [](int*, int* thread, long a, long b, long c, long d, long e, long f) {
    CHECK(*thread == omp_get_thread_num() && a == 1 && b == 2 && c == 3 && d == 4 && e == 5 && f == 6);
    share();
  };
  kernel("work", [&] { fork_call(&place, 6, member, 1L, 2L, 3L, 4L, 5L, 6L); });
}

void nested_launches() {
  kernel("work", [] {
#pragma omp parallel num_threads(2)
    {
      share();
      kernel("inner", [] { share(), share(); });
    }
  });
}

// They start and end outside the kernels, where that could pass for work that was handed to them.
void several_launching_threads() {
  static pthread_barrier_t all;
  pthread_barrier_init(&all, nullptr, 3);
  std::vector<std::thread> threads;
  for (int thread = 0; thread < 3; ++thread) {
    threads.emplace_back([] {
      kernel("warm_up", [] { team_of(2); });
      pthread_barrier_wait(&all), usleep(20000);
      for (int launch = 0; launch < 10; ++launch) kernel("work", [] { team_of(2); });
      pthread_barrier_wait(&all);
    });
  }
  for (auto& thread : threads) thread.join();
}

void throw_and_catch() {
  try {
    share();
    throw std::runtime_error("thrown");
  } catch (const std::exception& error) {
    CHECK(!std::strcmp(error.what(), "thrown"));
    share();
  }
}

void exception_in_region() {
  push_region("work"), throw_and_catch(), pop_region();
}

// A signal handler sees the address of the code that really runs, and a copy is in no file.
bool runs_natively() {
  static void* volatile address;
  struct sigaction action {};
  action.sa_flags = SA_SIGINFO;
  action.sa_sigaction = [](int, siginfo_t*, void* context) {
    address = reinterpret_cast<void*>(static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_RIP]);
  };
  sigaction(SIGUSR1, &action, nullptr), raise(SIGUSR1);
  Dl_info file;
  return dladdr(address, &file);
}

void allocate() {
  struct Space { char name[64]; };
  void (*hook)(Space, const char*, const void*, std::uint64_t);
  find(hook, tool, "kokkosp_allocate_data");
  hook({"Host"}, "scratch", &hook, 8);
}

void throwing_kernel() {
  push_region("earlier"), throw_and_catch(), pop_region();
  try {
    kernel("thrower", [] {
      CHECK(!runs_natively());
      throw 1;
    });
  } catch (int) {
  }
  allocate();
  push_region("work"), share(), pop_region();
  CHECK(runs_natively());
}

// Reads 800,000 bytes. Each copy is judged by itself, when it first runs.
template <int copy>
__attribute__((noipa)) void step_through(const volatile double* values) {
  for (int pass = 0; pass < 100; ++pass) {
    for (const volatile double* value = values; value != values + 1000; ++value) *value;
  }
}

void arrays() {
  static const double table[1000] = {1, 2};
  double on_stack[1000] = {};
  kernel("table", [] { step_through<0>(table); });
  kernel("launching_frames", [&] { step_through<1>(on_stack); });
  kernel("team", [&] {
#pragma omp parallel num_threads(2)
    step_through<2>(on_stack);
  });
  kernel("string", [&] {
    for (volatile int pass = 0; pass < 100; pass = pass + 1) {
      static volatile long length = 1000;
      long left = length;
      double* at = on_stack;
      asm volatile("rep stosq" : "+D"(at), "+c"(left) : "a"(0L) : "memory");
    }
  });
  kernel("local", []() __attribute__((noinline)) {
    double local[1000] = {};
    step_through<3>(local);
  });
}

void thread_state() {
  const unsigned round_up_and_flush = 0xdf80;
  sigset_t blocked;
  sigemptyset(&blocked), sigaddset(&blocked, SIGUSR2), sigprocmask(SIG_BLOCK, &blocked, nullptr);
  _mm_setcsr(round_up_and_flush);
  kernel("work", [&] {
    errno = EDOM;
    share();
    CHECK(getppid() > 0 && errno == EDOM && (_mm_getcsr() & ~0x3f) == round_up_and_flush);
    sigprocmask(SIG_BLOCK, nullptr, &blocked);
    CHECK(sigismember(&blocked, SIGUSR2) && !sigismember(&blocked, SIGUSR1));
    errno = ERANGE;
  });
  CHECK(errno == ERANGE && (_mm_getcsr() & ~0x3f) == round_up_and_flush);
}

// Handlers interrupt translated code, the translator and the hooks.
void signal_storm() {
  static std::atomic<int> ticks;
  signal(SIGALRM, [](int) { ++ticks; });
  itimerval often{{0, 100}, {0, 100}}, never{};
  setitimer(ITIMER_REAL, &often, nullptr);
  for (int launch = 0; launch < 100; ++launch) {
    kernel("work", [&] {
      team_of(2);
      CHECK(std::stoi(std::to_string(launch)) == launch);
    });
  }
  setitimer(ITIMER_REAL, &never, nullptr);
  CHECK(ticks > 0);
}

void repaired_fault() {
  static char* const page = static_cast<char*>(mmap(nullptr, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  signal(SIGSEGV, [](int) { mprotect(page, 4096, PROT_READ | PROT_WRITE); });
  kernel("work", [] { share(), *static_cast<volatile char*>(page) = 7, share(); });
  CHECK(*page == 7);
}

double call_plugin(const char* path, const char* label) {
  void* const plugin = dlopen(path, RTLD_NOW);
  double (*apply)(double);
  find(apply, plugin, "apply");
  double result;
  kernel(label, [&] { result = apply(3); });
  dlclose(plugin);
  return result;
}

void replaced_library() {
  CHECK(call_plugin(arguments[0], "first") == 6 && call_plugin(arguments[1], "second") == 12);
  kernel("work", [] { CHECK(call_plugin(arguments[0], "third") == 6 && call_plugin(arguments[1], "fourth") == 12); });
}

void jump_from_handler() {
  static sigjmp_buf out;
  signal(SIGUSR1, [](int) { siglongjmp(out, 1); });
  kernel("work", [] {
    if (!sigsetjmp(out, 1)) raise(SIGUSR1);
    share();
  });
}

void new_thread() {
  kernel("work", [] {
    std::thread([] { share(), std::thread(share).join(); }).join();
    std::thread([] { share(), pthread_exit(nullptr); }).join();
  });
}

void outliving_thread() {
  std::atomic<bool> stops{false};
  std::thread worker;
  kernel("work", [&] {
    worker = std::thread([&] {
      while (!stops) share();
    });
  });
  stops = true;
  worker.join();
}

// A kernel hands half of its work to a thread that was there before it.
void hand_over(bool has_launched, bool ends) {
  sem_t ready, go, done, released;
  for (sem_t* semaphore : {&ready, &go, &done, &released}) sem_init(semaphore, 0, 0);
  const auto half = [] {
    for (int i = 0; i < 20; ++i) share();
  };
  std::thread worker([&] {
    if (has_launched) kernel("earlier", share);
    sem_post(&ready), sem_wait(&go), push_region("job"), half(), pop_region(), sem_post(&done);
    if (!ends) sem_wait(&released);
  });
  sem_wait(&ready);
  kernel("work", [&] {
    sem_post(&go), half(), sem_wait(&done);
    if (ends) worker.join();
  });
  if (!ends) sem_post(&released), worker.join();
}

void small_stack() {
  pthread_attr_t small;
  pthread_t thread;
  pthread_attr_init(&small), pthread_attr_setstacksize(&small, 32 << 10);
  pthread_create(&thread, &small, [](void* none) { return kernel("work", share), none; }, nullptr);
  pthread_join(thread, nullptr);
}

// A thread that is started outside kernels is cancelled while it holds a lock.
void cancelled_thread() {
  static std::mutex mutex;
  pthread_t thread;
  pthread_create(&thread, nullptr, [](void* none) {
    const std::lock_guard<std::mutex> held(mutex);
    return pause(), none;
  }, nullptr);
  usleep(50000), pthread_cancel(thread), pthread_join(thread, nullptr);
  CHECK(mutex.try_lock());
  kernel("work", share);
}

void region_in_team() {
  push_region("work");
#pragma omp parallel num_threads(2)
  push_region("inner"), share(), pop_region();
  pop_region();
}

// As the threads of a Jupyter kernel do.
void idle_thread() {
  std::atomic<bool> stops{false};
  std::thread idler([&] {
    while (!stops) usleep(500);
  });
  for (int launch = 0; launch < 500; ++launch) kernel("work", share);
  stops = true;
  idler.join();
}

void forking() {
  kernel("work", [] {
    const pid_t child = fork();
    if (child == 0) kernel("child", share), _exit(7);
    int status;
    CHECK(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == 7);
  });
}

// A worker that exists beforehand, as in a BLAS library or Kokkos::Threads.
// It calls hooks first, as the workers of Kokkos::Threads do for their scratch memory.
// On a busy machine it gets to its work late, and the kernel spins for far longer than either works.
void pool(Backend backend, int late_microseconds = 0) {
  static std::atomic<int> stage{-1};
  std::thread worker([=] {
    allocate();
    if (backend == Threads) kernel("initialise", share);
    stage = 0;
    while (stage != 1) usleep(100);
    usleep(late_microseconds);
    share();
    stage = 2;
    while (stage != 3) usleep(100);
  });
  while (stage != 0) usleep(100);
  kernel("work", [] {
    stage = 1;
    share();
    while (stage != 2) _mm_pause();
  }, backend);
  stage = 3;
  worker.join();
}

void existing_team() {
  team_of(2);
  kernel("work", [] { team_of(2); });
}

void tasks() {
  kernel("work", [] {
#pragma omp parallel num_threads(2)
#pragma omp task
    share();
#pragma omp parallel num_threads(2)
#pragma omp single
#pragma omp taskloop
    for (int i = 0; i < 3; ++i) share();
  });
}

void generated_code() {
  void* const page = mmap(nullptr, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  kernel("work", [&] {
    for (unsigned char value : {1, 2}) {
      const unsigned char return_value[] = {0xb8, value, 0, 0, 0, 0xc3};
      std::memcpy(page, return_value, sizeof return_value);
      CHECK(reinterpret_cast<int (*)()>(page)() == value);
    }
  });
}

// One of two threads ends the process in the middle of a kernel.
template <class Ending>
void end_with(Ending ending) {
  kernel("before", share);
  kernel("work", [&] {
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == std::atoi(arguments[0])) ending();
  });
}

int main(int, char** argv) {
  void (*init)(int, std::uint64_t, std::uint32_t, void*), (*finalize)();
  tool = dlopen(std::getenv("KOKKOS_TOOLS_LIBS"), RTLD_NOW | RTLD_GLOBAL);
  find(init, tool, "kokkosp_init_library"), find(finalize, tool, "kokkosp_finalize_library");
  find(begin_kernel, tool, "kokkosp_begin_parallel_for"), find(end_kernel, tool, "kokkosp_end_parallel_for");
  find(push_region, tool, "kokkosp_push_profile_region"), find(pop_region, tool, "kokkosp_pop_profile_region");
  arguments = argv + 2;

#define NAMED(function) {#function, function}
  const std::map<std::string, void (*)()> hazards = {
      NAMED(changing_teams), NAMED(nested_teams), NAMED(loops_and_sections), NAMED(llvm_fork),
      NAMED(nested_launches), NAMED(several_launching_threads), NAMED(exception_in_region),
      NAMED(thread_state), NAMED(signal_storm), NAMED(repaired_fault), NAMED(replaced_library),
      NAMED(jump_from_handler), NAMED(new_thread), NAMED(forking), NAMED(existing_team), NAMED(tasks),
      NAMED(generated_code), NAMED(throwing_kernel), NAMED(arrays), NAMED(outliving_thread), NAMED(idle_thread),
      NAMED(small_stack), NAMED(cancelled_thread), NAMED(region_in_team),
      {"former_launcher", [] { hand_over(true, false); }},
      {"ending_thread", [] { hand_over(false, true); }},
      {"exception_in_kernel", [] { kernel("work", throw_and_catch); }},
      {"lone_threads_back_end", [] { kernel("work", share, Threads); }},
      {"library_pool", [] { pool(OpenMP); }},
      {"late_library_pool", [] { pool(OpenMP, 200000); }},
      {"threads_back_end", [] { pool(Threads); }},
      {"exit", [] { end_with([] { std::exit(3); }); }},
      {"abort", [] { end_with(std::abort); }},
      {"terminate", [] { end_with([] { raise(SIGTERM); }); }},
      {"bad_store", [] { end_with([] { *reinterpret_cast<volatile int*>(arguments[1]) = 1; }); }},
      {"bad_call", [] { end_with([] { reinterpret_cast<void (*)()>(arguments[1])(); }); }},
      {"trap", [] { end_with([] { __builtin_trap(); }); }},
  };
  init(0, 20211015, 0, nullptr);
  hazards.at(argv[1])();
  kernel("after", share);
  finalize();
}
