// Asks the PAPI library named by the argument whether it can count instructions and cycles here.
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv) {
    void *papi = argc == 2 ? dlopen(argv[1], RTLD_NOW) : NULL;
    if (!papi) return 1;
    int (*initialise)(int) = dlsym(papi, "PAPI_library_init");
    int (*query)(const char *) = dlsym(papi, "PAPI_query_named_event");
    // PAPI starts only for a caller that states its major and minor version.
    for (int major = 6; major <= 7; major++)
        for (int minor = 0; minor <= 2; minor++)
            if (initialise(major << 24 | minor << 16) > 0) {
                puts(query("PAPI_TOT_INS") == 0 && query("PAPI_TOT_CYC") == 0 ? "yes" : "no");
                return 0;
            }
    return 1;
}
