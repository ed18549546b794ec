// Member n of a team of three turns a loop 1000 (n + 1) times, in each of two parallel regions.
#include <omp.h>
#include <sys/syscall.h>
#include <unistd.h>

// It has no FLOPs and no bytes, so only its executions show that it ran.
__attribute__((noipa)) static void turn(long times) {
  __asm__ volatile("loop_body: dec %0; jnz loop_body" : "+r"(times) : : "cc");
}

void team(int *threads) {
  for (int region = 0; region < 2; ++region) {
#pragma omp parallel num_threads(3)
    {
      int member = omp_get_thread_num();
      threads[member] = syscall(SYS_gettid);
      turn(1000 * (member + 1));
    }
  }
}
