/* A stand-in for Kokkos that calls a tool's hooks in any order that its arguments spell out:
 *
 *   host init push outer repeat 3 { for axpy end } pop finalize
 *
 * A `#` in a label stands for the innermost repeat's count. The tool is the first of
 * KOKKOS_TOOLS_LIBS. `queue MS` plays an asynchronous device, whose work a fence waits for. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <fenv.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

typedef struct { char name[64]; } Space;
typedef struct { void (*fence)(uint32_t); void *reserved[31]; } Interface;
typedef struct { _Bool global_fencing; char reserved[255]; } Settings;
typedef void Begin(const char *, uint32_t, uint64_t *);
typedef void End(uint64_t);

enum { KINDS = 4, MAX_OPEN = 4096, SENTINEL = 12345 };
static const char *kinds[KINDS] = {"for", "reduce", "scan", "fence"};
static Begin *begins[KINDS];
static End *ends[KINDS];
static void (*push)(const char *), (*pop)(void);
static void *tool;
static int fences;
static long queued_ms;
static uint64_t suspended;
static struct sigaction replaced;
static pthread_key_t key;

static __thread struct { int kind; uint64_t id; } open_calls[MAX_OPEN];
static __thread int depth, thread_count;
static __thread long count;
static __thread uint32_t device, sections[16];
static __thread pthread_t threads[64];

static void *symbol(const char *name) {
  char full[96];
  snprintf(full, sizeof full, "kokkosp_%s", name);
  void *address = dlsym(tool, full);
  if (!address && dlsym(tool, "kokkosp_is_kroof")) fprintf(stderr, "kroof lacks %s\n", full), _exit(90);
  return address ? address : (void *)getpid;
}
#define HOOK(name, ...) ((void (*)(__VA_ARGS__))symbol(name))

static void sleep_ms(long ms) {
  struct timespec left = {ms / 1000, ms % 1000 * 1000000};
  while (nanosleep(&left, &left)) {}
}

static void fence(uint32_t unused) {
  uint64_t id;
  begins[3]("the back end's own fence", unused, &id);
  fences++;
  sleep_ms(queued_ms);
  queued_ms = 0;
  ends[3](id);
}

static void say(const char *text) {
  if (write(1, text, strlen(text)) < 0 || write(1, "\n", 1) < 0) _exit(91);
}

static void survive(int number, siginfo_t *details, void *context) {
  (void)number, (void)context;
  say(details->si_code == SI_USER ? "handled, from kill" : "handled");
}
static void leave(int number) { exit(number + 40); }
static void chain(int number, siginfo_t *details, void *context) {
  if (replaced.sa_handler != SIG_DFL) replaced.sa_sigaction(number, details, context);
  say("chained");
}
/* A handler as libraries write them: the one before it has its turn, and so has the default. */
static void pass_on(int number, siginfo_t *details, void *context) {
  if (replaced.sa_handler != SIG_DFL) replaced.sa_sigaction(number, details, context);
  else signal(number, SIG_DFL), raise(number);
}

static void leave_at_once(int number) { _exit(number + 40); }

/* Closes descriptors 2 to 63, and gives their numbers to one file of its own. */
static void reuse_descriptors(void) {
  for (int number = 2; number < 64; number++) close(number);
  int file = open("data", O_RDWR | O_CREAT | O_TRUNC, 0600);
  if (write(file, "0123456789", 10) != 10 || lseek(file, 0, SEEK_SET)) _exit(98);
  for (int number = 2; number < 64; number++) dup2(file, number);
}

static void check_descriptors(void) {
  for (int number = 2; number < 64; number++)
    if (lseek(number, 0, SEEK_CUR) != 0) _exit(99);
}

static void finalize(void) { HOOK("finalize_library", void)(); }
static int recurse(volatile char *above) {
  volatile char here[1024] = {*above};
  return here[0] ? 0 : recurse(here) + here[1];
}

/* Any system call of this thread but those for the time, for its faults, for printing and for ending is fatal. */
static void forbid_system_calls(void) {
#define ALLOW(name) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
  struct sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), ALLOW(clock_gettime), ALLOW(write),
                                ALLOW(getrusage), ALLOW(exit_group), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)};
  struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter)) _exit(92);
}

static const char *label(const char *word) {
  static __thread char text[256];
  const char *mark = strchr(word, '#');
  if (!strcmp(word, "NULL")) return NULL;
  if (!strcmp(word, "WILD")) return (const char *)8;
  if (!mark) return word;
  snprintf(text, sizeof text, "%.*s%ld%s", (int)(mark - word), word, count, mark + 1);
  return text;
}

static char **after_block(char **word) {
  for (int level = 0;; word++) {
    level += !strcmp(*word, "{") - !strcmp(*word, "}");
    if (!level) return word + 1;
  }
}

#define IS(name) (!strcmp(command, name))
#define NUMBER atol(*word++)

/* Commands that call hooks. Returns the next word, or null for another command. */
static char **call_hook(const char *command, char **word) {
  for (int kind = 0; kind < KINDS; kind++)
    if (IS(kinds[kind])) {
      open_calls[depth].kind = kind;
      begins[kind](label(*word), device, &open_calls[depth++].id);
      return word + 1;
    }
  if (IS("end")) depth--, ends[open_calls[depth].kind](open_calls[depth].id);
  else if (IS("push")) push(label(*word++));
  else if (IS("pop")) pop();
  else if (IS("throw")) depth--;
  else if (IS("end-outer")) depth--, ends[0](open_calls[depth - 1].id), open_calls[depth - 1] = open_calls[depth];
  else if (IS("suspend")) suspended = open_calls[--depth].id;
  else if (IS("end-suspended")) ends[0](suspended);
  else if (IS("end-id")) ends[0](NUMBER);
  else if (IS("init")) {
    Settings settings = {1, {0}};
    HOOK("init_library", int, uint64_t, uint32_t, void *)(0, 20240906, 0, NULL);
    HOOK("request_tool_settings", uint32_t, Settings *)(1, &settings);
    HOOK("provide_tool_programming_interface", uint32_t, Interface)(1, (Interface){fence, {0}});
  } else if (IS("finalize")) finalize();
  else if (IS("mark")) HOOK("profile_event", const char *)(label(*word++));
  else if (IS("copy")) {
    Space to = {{0}}, from = {"Host"};
    strcpy(to.name, *word++);
    HOOK("begin_deep_copy", Space, const char *, void *, Space, const char *, void *, uint64_t)
    (to, "to", (void *)16, from, "from", (void *)32, 800);
  } else if (IS("end-copy")) HOOK("end_deep_copy", void)();
  else if (IS("free")) HOOK("deallocate_data", Space, const char *, void *, uint64_t)((Space){"Host"}, *word++, (void *)8, 80);
  else if (IS("section")) HOOK("create_profile_section", const char *, uint32_t *)(word[1], &sections[atol(word[0])]), word += 2;
  else if (IS("start")) HOOK("start_profile_section", uint32_t)(sections[NUMBER]);
  else if (IS("stop")) HOOK("stop_profile_section", uint32_t)(sections[NUMBER]);
  else if (IS("destroy")) HOOK("destroy_profile_section", uint32_t)(sections[NUMBER]);
  else return NULL;
  return word;
}

/* Commands that do what programs do. Returns the next word. */
static char **act(const char *command, char **word) {
  if (IS("device")) device = NUMBER << 24;
  else if (IS("queue")) queued_ms += NUMBER;
  else if (IS("sleep")) sleep_ms(NUMBER);
  else if (IS("say")) say(*word++);
  else if (IS("fences")) printf("device fences=%d\n", fences);
  else if (IS("faults")) {
    struct rusage usage;
    char text[64];
    getrusage(RUSAGE_THREAD, &usage);
    snprintf(text, sizeof text, "%s faults=%ld peak_kb=%ld", *word++, usage.ru_minflt, usage.ru_maxrss);
    say(text);
  } else if (IS("exit")) exit(NUMBER);
  else if (IS("vanish")) syscall(SYS_exit_group, 0);
  else if (IS("_exit")) _exit(NUMBER);
  else if (IS("_exit-on")) signal(NUMBER, leave_at_once);
  else if (IS("quick_exit")) quick_exit(NUMBER);
  else if (IS("cancel")) pthread_cancel(pthread_self());
  else if (IS("test-cancel")) pthread_testcancel();
  else if (IS("load")) { if (!dlopen(*word++, RTLD_NOW)) _exit(88); }
  else if (IS("print")) fputs(*word++, stdout);
  else if (IS("leak-descriptors")) while (open("/dev/null", O_RDONLY) >= 0) {}
  else if (IS("reuse-descriptors")) reuse_descriptors();
  else if (IS("check-descriptors")) check_descriptors();
  else if (IS("set-key")) pthread_key_create(&key, NULL), pthread_setspecific(key, &key);
  else if (IS("check-key")) { if (pthread_getspecific(key) != &key) _exit(89); }
  else if (IS("end-thread")) pthread_exit(NULL);
  else if (IS("finalize-at-exit")) atexit(finalize);
  else if (IS("raise")) raise(NUMBER);
  else if (IS("abort")) abort();
  else if (IS("overflow")) recurse("");
  else if (IS("ignore")) signal(NUMBER, SIG_IGN);
  else if (IS("exit-on")) signal(NUMBER, leave);
  else if (IS("survive") || IS("chain") || IS("pass-on")) {
    struct sigaction action = {.sa_sigaction = IS("chain") ? chain : IS("pass-on") ? pass_on : survive, .sa_flags = SA_SIGINFO};
    sigaction(NUMBER, &action, &replaced);
  } else if (IS("limit")) {
    int resource = NUMBER;
    rlim_t limit = NUMBER;
    setrlimit(resource, &(struct rlimit){limit, limit});
  } else if (IS("chdir")) { if (chdir(*word++)) _exit(93); }
  else if (IS("unload")) dlclose(tool);
  else if (IS("no-system-calls")) forbid_system_calls();
  else if (IS("set-state")) {
    feclearexcept(FE_ALL_EXCEPT), fesetround(FE_UPWARD), feenableexcept(FE_ALL_EXCEPT);
    errno = SENTINEL;
  } else if (IS("check-state")) {
    if (errno != SENTINEL) _exit(94);
    if (fetestexcept(FE_ALL_EXCEPT) || fegetround() != FE_UPWARD) _exit(95);
  } else fprintf(stderr, "no command %s\n", command), _exit(96);
  return word;
}

static void report_child(void) {
  int status;
  wait(&status);
  printf("child status=%d\n", status), fflush(stdout);
}

static void *run(void *start) {
  for (char **word = start, **next; *word && strcmp(*word, "}");) {
    const char *command = *word++;
    if ((next = call_hook(command, word))) word = next;
    else if (IS("repeat")) {
      long times = NUMBER;
      for (long turn = 0; turn < times; turn++) count = turn, run(word + 1);
      word = after_block(word);
    } else if (IS("thread")) {
      pthread_create(&threads[thread_count++], NULL, run, word + 1);
      word = after_block(word);
    } else if (IS("join")) {
      while (thread_count) pthread_join(threads[--thread_count], NULL);
    } else if (IS("fork-and-kill")) {
      pid_t child = fork();
      if (!child) sleep_ms(2000), _exit(0);
      kill(child, SIGTERM), report_child();
    } else if (IS("fork")) {
      if (!fork()) run(word + 1), exit(0);
      report_child();
      word = after_block(word);
    } else word = act(command, word);
  }
  return NULL;
}

int main(int argc, char **argv) {
  static const char *names[KINDS] = {"parallel_for", "parallel_reduce", "parallel_scan", "fence"};
  char name[64];
  /* In a program at a fixed address, this makes the program's stubs stand for these in all modules. */
  void *volatile taken[] = {_exit, sigaction, pthread_create};
  (void)argc, (void)taken;
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  tool = dlopen(strtok(strdup(getenv("KOKKOS_TOOLS_LIBS")), ";"), RTLD_NOW | RTLD_GLOBAL);
  if (!tool) return fprintf(stderr, "%s\n", dlerror()), 97;
  for (int kind = 0; kind < KINDS; kind++) {
    sprintf(name, "begin_%s", names[kind]), begins[kind] = symbol(name);
    sprintf(name, "end_%s", names[kind]), ends[kind] = symbol(name);
  }
  push = symbol("push_profile_region"), pop = symbol("pop_profile_region");
  run(argv + 1);
  return 0;
}
