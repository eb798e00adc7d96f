/* unnoticed WHAT: prints something that a preloaded library could change.
 *
 *   stack        how many bytes of its stack a thread uses to start programs
 *   environment  the variables, and the page size from the auxiliary vector that follows them
 *   filter       nothing, but it runs for a while under a seccomp filter that allows only exiting
 *   vfork        how many pages stay mapped after starting many programs
 */
#define _GNU_SOURCE
#include <elf.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <spawn.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static char stack[1 << 18] __attribute__((aligned(4096)));

static void start_by_vfork(void) {
  if (!vfork()) _exit(execlp("true", "true", NULL));
  wait(NULL);
}

static void *start_programs(void *unused) {
  pid_t child;
  posix_spawnp(&child, "true", NULL, NULL, (char *[]){"true", NULL}, environ);
  wait(NULL);
  start_by_vfork();
  pclose(popen("true", "r"));
  return system("true") ? NULL : unused;
}

static long pages(void) {
  long count = 0;
  FILE *file = fopen("/proc/self/statm", "r");
  return fscanf(file, "%ld", &count) + fclose(file) == 1 ? count : -1;
}

int main(int count, char **words, char **variables) {
  if (count != 2) return 2;
  if (!strcmp(words[1], "stack")) {
    pthread_attr_t attributes;
    pthread_t thread;
    size_t unused = 0;
    memset(stack, 1, sizeof stack);
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, sizeof stack);
    pthread_create(&thread, &attributes, start_programs, NULL);
    pthread_join(thread, NULL);
    while (stack[unused] == 1) unused++;
    printf("%zu\n", sizeof stack - unused);
  } else if (!strcmp(words[1], "environment")) {
    for (; *variables; variables++) puts(*variables);
    for (Elf64_auxv_t *item = (Elf64_auxv_t *)(variables + 1); item->a_type != AT_NULL; item++)
      if (item->a_type == AT_PAGESZ) printf("%lu\n", item->a_un.a_val);
    fflush(stdout);
    char *script;
    return asprintf(&script, "tr -s '\\0' '\\n' </proc/%d/environ", getpid()) < 0 || system(script);
  } else if (!strcmp(words[1], "filter")) {
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    usleep(30000);
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, code});
  } else {
    start_by_vfork();
    long before = pages();
    for (int round = 0; round < 50; round++) start_by_vfork();
    printf("%ld\n", pages() - before);
  }
}
