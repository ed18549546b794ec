// For LD_PRELOAD: the library path has no library whose name starts with $HIDDEN.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

void *dlopen(const char *name, int flags) {
    const char *hidden = getenv("HIDDEN");
    if (name && hidden && !strncmp(name, hidden, strlen(hidden))) name = "libmissing.so";
    return ((__typeof__(&dlopen))dlsym(RTLD_NEXT, "dlopen"))(name, flags);
}
