/* Calls a tool's hooks in a loop, and prints the nanoseconds that a begin/end pair takes.
 *
 *   hook_loop TOOL PAIRS LABELS LENGTH DEPTH THREADS
 *
 * Labels differ only at their ends, as generated ones do, and reach the tool through one buffer each.
 * The time is the thread's own processor time, so that more threads than cores do not distort it. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { BATCHES = 10, MAX_THREADS = 64 };
static void (*begin)(const char *, uint32_t, uint64_t *), (*end)(uint64_t), (*push)(const char *), (*pop)(void);
static long pairs, label_count, length, depth;
static pthread_barrier_t together;

static double nanoseconds(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * 1e9 + now.tv_nsec;
}

static long peak_kb(void) {
  char line[256];
  long kb = 0;
  FILE *status = fopen("/proc/self/status", "r");
  while (fgets(line, sizeof line, status)) sscanf(line, "VmHWM: %ld", &kb);
  fclose(status);
  return kb;
}

static void *launch(void *fastest) {
  char *labels = malloc(label_count * (length + 1)), region[32];
  for (long label = 0; label < label_count; label++) sprintf(labels + label * (length + 1), "k%0*ld", (int)length - 1, label);
  for (long level = 0; level < depth && push; level++) sprintf(region, "region %ld", level), push(region);
  pthread_barrier_wait(&together);
  *(double *)fastest = 1e18;
  for (long batch = 0, label = 0; batch < BATCHES; batch++) {
    double start = nanoseconds(CLOCK_THREAD_CPUTIME_ID);
    for (long pair = 0; pair < pairs / BATCHES; pair++) {
      uint64_t id = 0;
      begin(labels + label * (length + 1), 0, &id);
      end(id);
      if (++label == label_count) label = 0;
    }
    double each = (nanoseconds(CLOCK_THREAD_CPUTIME_ID) - start) / (pairs / BATCHES);
    if (each < *(double *)fastest) *(double *)fastest = each;
  }
  for (long level = 0; level < depth && pop; level++) pop();
  return NULL;
}

int main(int argc, char **argv) {
  if (argc != 7) return 2;
  pairs = atol(argv[2]), label_count = atol(argv[3]), length = atol(argv[4]), depth = atol(argv[5]);
  int threads = atoi(argv[6]);
  pthread_t others[MAX_THREADS];
  double fastest[MAX_THREADS], sum = 0, start = nanoseconds(CLOCK_MONOTONIC);

  void *tool = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
  if (!tool) return fprintf(stderr, "%s\n", dlerror()), 1;
  void (*initialize)(int, uint64_t, uint32_t, void *) = dlsym(tool, "kokkosp_init_library");
  void (*finalize)(void) = dlsym(tool, "kokkosp_finalize_library");
  begin = dlsym(tool, "kokkosp_begin_parallel_for"), end = dlsym(tool, "kokkosp_end_parallel_for");
  push = dlsym(tool, "kokkosp_push_profile_region"), pop = dlsym(tool, "kokkosp_pop_profile_region");
  if (initialize) initialize(0, 20211015, 0, NULL);

  pthread_barrier_init(&together, NULL, threads);
  for (int thread = 1; thread < threads; thread++) pthread_create(&others[thread], NULL, launch, &fastest[thread]);
  launch(&fastest[0]);
  for (int thread = 1; thread < threads; thread++) pthread_join(others[thread], NULL);
  for (int thread = 0; thread < threads; thread++) sum += fastest[thread];

  if (finalize) finalize();
  printf("\nloop nanoseconds=%f seconds=%f peak_kb=%ld\n", sum / threads, (nanoseconds(CLOCK_MONOTONIC) - start) / 1e9, peak_kb());
}
