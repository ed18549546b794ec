/* A second Kokkos tool, which checks its own ids and prints what it saw at the end. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static long position, begun, ended, wrong_ids, tool_fences, regions, sections, copied, allocated;
static void (*fence)(uint32_t);

typedef struct { char name[64]; } Space;
typedef struct { void (*fence)(uint32_t); void *reserved[31]; } Interface;

void kokkosp_init_library(int at, uint64_t version, uint32_t devices, void *details) { position = at; }
void kokkosp_parse_args(int count, char **words) {
  printf("arguments:");
  for (int word = 1; word < count; word++) printf(" %s", words[word]);
  puts(".");
}

void kokkosp_request_tool_settings(uint32_t count, _Bool *global_fencing) {
  if (!getenv("WANT_GLOBAL_FENCING")) *global_fencing = 0;
}
void kokkosp_provide_tool_programming_interface(uint32_t count, Interface given) { fence = given.fence; }
void kokkosp_begin_parallel_for(const char *label, uint32_t device, uint64_t *id) {
  if (strcmp(label, "fill")) { *id = 7; return; }
  *id = 1000 + begun++;
  if (getenv("WANT_OWN_FENCES")) fence(0);
}
void kokkosp_end_parallel_for(uint64_t id) { if (id != 7) wrong_ids += id != 1000u + ended++; }
void kokkosp_begin_fence(const char *label, uint32_t device, uint64_t *id) { tool_fences += !!strstr(label, "Tool"); }
void kokkosp_push_profile_region(const char *label) { regions++; }
void kokkosp_create_profile_section(const char *label, uint32_t *id) { *id = 55; }
void kokkosp_start_profile_section(uint32_t id) { sections++, wrong_ids += id != 55; }
void kokkosp_allocate_data(Space space, const char *label, void *address, uint64_t bytes) {
  allocated += !strcmp(space.name, "Host") && !strcmp(label, "x");
}
void kokkosp_begin_deep_copy(Space to, const char *to_label, void *a, Space from, const char *from_label, void *b, uint64_t bytes) {
  if (!strcmp(to_label, "y") && !strcmp(from_label, "x") && !strcmp(from.name, "Host")) copied += bytes;
}
void kokkosp_finalize_library(void) {
  printf("other position=%ld ended=%ld wrong_ids=%ld tool_fences=%ld regions=%ld sections=%ld copied=%ld allocated=%ld\n",
         position, ended, wrong_ids, tool_fences, regions, sections, copied, allocated);
}
