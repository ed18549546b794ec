/* The least that a tool can do: nothing, or with READ defined, one reading of a clock in each hook. */
#include <stdint.h>
#include <time.h>

static __thread __attribute__((tls_model("initial-exec"))) volatile uint64_t last;

static inline uint64_t monotonic(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_nsec;
}

#ifndef READ
#define READ 0
#endif

void kokkosp_request_tool_settings(uint32_t count, _Bool *global_fencing) { *global_fencing = 0; }
void kokkosp_begin_parallel_for(const char *label, uint32_t device, uint64_t *id) { last = READ; }
void kokkosp_end_parallel_for(uint64_t id) { last = READ; }
void kokkosp_begin_parallel_reduce(const char *label, uint32_t device, uint64_t *id) { last = READ; }
void kokkosp_end_parallel_reduce(uint64_t id) { last = READ; }
void kokkosp_push_profile_region(const char *label) { last = READ; }
void kokkosp_pop_profile_region(void) { last = READ; }

struct space { char name[64]; };
void kokkosp_begin_deep_copy(struct space to_space, const char *to_label, const void *to, struct space from_space,
                             const char *from_label, const void *from, uint64_t bytes) { last = READ; }
void kokkosp_end_deep_copy(void) { last = READ; }
void kokkosp_allocate_data(struct space space, const char *label, const void *address, uint64_t bytes) {}
void kokkosp_deallocate_data(struct space space, const char *label, const void *address, uint64_t bytes) {}
