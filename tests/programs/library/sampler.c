/* A Kokkos tool that loads the next one in the list, and shows it every tenth kernel and no more. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static void *successor;
static unsigned kernels;

#define PASS(hook, ...) ((void (*)(__VA_ARGS__))dlsym(successor, "kokkosp_" hook))

void kokkosp_init_library(int position, uint64_t version, uint32_t devices, void *details) {
  char *rest = strdup(getenv("KOKKOS_TOOLS_LIBS"));
  for (int skipped = 0; skipped <= position; skipped++) strsep(&rest, ";");
  if (!rest) exit(88);
  successor = dlopen(strsep(&rest, ";"), RTLD_NOW);
  PASS("init_library", int, uint64_t, uint32_t, void *)(position + 1, version, devices, details);
}

void kokkosp_begin_parallel_for(const char *label, uint32_t device, uint64_t *id) {
  if (++kernels % 10 == 0) PASS("begin_parallel_for", const char *, uint32_t, uint64_t *)(label, device, id);
}

void kokkosp_end_parallel_for(uint64_t id) {
  if (kernels % 10 == 0) PASS("end_parallel_for", uint64_t)(id);
}

void kokkosp_finalize_library(void) { PASS("finalize_library", void)(); }
