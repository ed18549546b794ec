// The part of a program that uses PAPI itself, from initialisation to shutdown.
#include <papi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define MUST(condition) \
    if (!(condition)) fprintf(stderr, "failed: %s\n", #condition), exit(1)

long long count_page_faults(void (*work)(void)) {
    int set = PAPI_NULL;
    long long faults;
    MUST(PAPI_is_initialized() == PAPI_NOT_INITED);
    MUST(PAPI_library_init(PAPI_VER_CURRENT) == PAPI_VER_CURRENT);
    MUST(PAPI_thread_init(pthread_self) == PAPI_OK);
    MUST(PAPI_create_eventset(&set) == PAPI_OK);
    MUST(PAPI_add_named_event(set, "perf::PAGE-FAULTS") == PAPI_OK);
    MUST(PAPI_start(set) == PAPI_OK);
    work();
    MUST(PAPI_stop(set, &faults) == PAPI_OK);
    PAPI_shutdown();
    return faults;
}
