/* confine HOW COMMAND [ARG]...: runs a command under a seccomp filter.
 *
 *   alone      starting another process kills it
 *   forbidden  seccomp() fails, as in a strict container
 *   busy       something else holds the one listener that a process may have
 *   blind      the same, and ptrace() fails
 *   mirrored   that listener takes bind() and lets it through, as WSL2's does with mirrored networking
 *   greedy     it does so for mkdirat()
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sched.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)
#define ON(number, action) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1), RETURN(action)
#define INSTALL(flags, ...)                                                   \
  do {                                                                        \
    struct sock_filter code[] = {__VA_ARGS__, RETURN(SECCOMP_RET_ALLOW)};     \
    struct sock_fprog program = {sizeof code / sizeof *code, code};           \
    result = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);  \
  } while (0)

/* Returns in a child. This process lets each call that comes to `listener` through, and ends as the child does. */
static long supervise(int listener) {
  pid_t child = fork();
  if (child <= 0) return child;
  struct pollfd waits[] = {{listener, POLLIN}, {syscall(SYS_pidfd_open, child, 0), POLLIN}};
  while (poll(waits, 2, -1) > 0 && !waits[1].revents) {
    struct seccomp_notif call = {0};
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call)) continue;
    struct seccomp_notif_resp answer = {.id = call.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
  }
  int status;
  waitpid(child, &status, 0);
  _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

int main(int count, char **arguments) {
  long result = -1;
  if (count < 3) return 125;
  /* WSL2 installs its filter as root, so programs under it can still gain privileges. */
  int keeps_privileges = !strcmp(arguments[1], "mirrored") && !geteuid() && prctl(PR_CAPBSET_READ, CAP_SYS_ADMIN) > 0;
  if (!keeps_privileges && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)) return 125;
  if (!strcmp(arguments[1], "alone")) {
    INSTALL(0, LOAD(nr), ON(SYS_clone3, SECCOMP_RET_ERRNO | ENOSYS),
#ifdef SYS_fork
            ON(SYS_fork, SECCOMP_RET_KILL_PROCESS), ON(SYS_vfork, SECCOMP_RET_KILL_PROCESS),
#endif
            BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone, 0, 3), LOAD(args[0]),
            BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, CLONE_THREAD, 1, 0), RETURN(SECCOMP_RET_KILL_PROCESS));
  } else if (!strcmp(arguments[1], "forbidden")) {
    INSTALL(0, LOAD(nr), ON(SYS_seccomp, SECCOMP_RET_ERRNO | EPERM));
  } else if (!strcmp(arguments[1], "busy")) {
    INSTALL(SECCOMP_FILTER_FLAG_NEW_LISTENER, LOAD(nr));
    if (result >= 0) result = fcntl(result, F_SETFD, 0);
  } else if (!strcmp(arguments[1], "blind")) {
    INSTALL(SECCOMP_FILTER_FLAG_NEW_LISTENER, LOAD(nr), ON(SYS_ptrace, SECCOMP_RET_ERRNO | EPERM));
    if (result >= 0) result = fcntl(result, F_SETFD, 0);
  } else if (!strcmp(arguments[1], "mirrored") || !strcmp(arguments[1], "greedy")) {
    int taken = !strcmp(arguments[1], "greedy") ? SYS_mkdirat : SYS_bind;
    INSTALL(SECCOMP_FILTER_FLAG_NEW_LISTENER, LOAD(nr), ON(taken, SECCOMP_RET_USER_NOTIF));
    if (result >= 0) result = supervise(result);
  }
  if (result >= 0) execvp(arguments[2], arguments + 2);
  perror("confine");
  return 125;
}
