// A program that loads the stand-in as a CUDA program loads its driver and runtime.
//
//   replay [ROUNDS [finalize|exit|twice|signal]]
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char** argv) {
  dlopen("libcudart.so.13", RTLD_NOW);
  int (*play)(int, const char*) = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "standin_main");
  if (!play) return fprintf(stderr, "%s\n", dlerror()), 1;
  return play(argc > 1 ? atoi(argv[1]) : 1, argc > 2 ? argv[2] : "finalize");
}
