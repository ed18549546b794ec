/* A library whose SIGTERM handler calls the one that it found, or else ends the process with 77. */
#include <signal.h>
#include <unistd.h>

static struct sigaction found;

static void pass_on(int number, siginfo_t *details, void *context) {
  if (found.sa_handler == SIG_DFL) _exit(77);
  found.sa_sigaction(number, details, context);
}

__attribute__((constructor)) static void install(void) {
  sigaction(SIGTERM, &(struct sigaction){.sa_sigaction = pass_on, .sa_flags = SA_SIGINFO}, &found);
}
