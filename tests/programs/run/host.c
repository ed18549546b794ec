// A host that loads the tool as Kokkos does, and then does what its arguments say, in order:
//
//   init, finalize      load and initialise the tool; finalize it
//   kernel              run a kernel called "work"
//   mpi_init, mpi_finalize
//   hang                print "ready" inside a kernel called "hang", and wait for a signal
//   count               print "ready", count SIGUSR1 until SIGUSR2 comes, and print the count
//   cd                  go to the root folder
//   fail                print a message and exit with 7; fail_on_1 does so on rank 1 alone
//   crash
#include <dlfcn.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#ifdef WITH_MPI
#include <mpi.h>
#endif

static void* tool;
static int rank;

#define HOOK(name, ...) ((void (*)(__VA_ARGS__))dlsym(tool, "kokkosp_" #name))

static void init(void) {
  tool = dlopen(strtok(strdup(getenv("KOKKOS_TOOLS_LIBS")), ";"), RTLD_NOW | RTLD_GLOBAL);
  if (!tool) {
    fprintf(stderr, "%s\n", dlerror());
    exit(99);
  }
  HOOK(init_library, int, uint64_t, uint32_t, void*)(0, 20211015, 0, NULL);
}

static void kernel(const char* label, void (*body)(void)) {
  uint64_t id = 0;
  HOOK(begin_parallel_for, const char*, uint32_t, uint64_t*)(label, 0, &id);
  body();
  HOOK(end_parallel_for, uint64_t)(id);
}

static void work(void) { usleep(100); }

static void say(const char* line) {
  puts(line);
  fflush(stdout);
}

static void hang(void) {
  say("ready");
  for (;;) pause();
}

static void count(void) {
  sigset_t both;
  sigemptyset(&both);
  sigaddset(&both, SIGUSR1);
  sigaddset(&both, SIGUSR2);
  sigprocmask(SIG_BLOCK, &both, NULL);
  say("ready");
  int received = 0;
  for (; sigwaitinfo(&both, NULL) != SIGUSR2; ++received) say("got one");
  printf("signals count=%d\n", received);
}

int main(int argc, char** argv) {
  for (int next = 1; next < argc; ++next) {
    const char* step = argv[next];
    if (!strcmp(step, "init")) init();
    if (!strcmp(step, "finalize")) HOOK(finalize_library, void)();
    if (!strcmp(step, "kernel")) kernel("work", work);
    if (!strcmp(step, "hang")) kernel("hang", hang);
    if (!strcmp(step, "count")) count();
    if (!strcmp(step, "cd") && chdir("/") != 0) return 99;
    if (!strcmp(step, "crash")) raise(SIGSEGV);
    if (!strcmp(step, "fail") || (!strcmp(step, "fail_on_1") && rank == 1)) {
      fputs("the mesh is inside out\n", stderr);
      return 7;
    }
#ifdef WITH_MPI
    if (!strcmp(step, "mpi_init")) {
      MPI_Init(NULL, NULL);
      MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    }
    if (!strcmp(step, "mpi_finalize")) MPI_Finalize();
#endif
  }
  return 0;
}
