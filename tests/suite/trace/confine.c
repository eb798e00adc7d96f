/* confine HOW COMMAND [ARG]...: runs a command under a seccomp filter.
 *
 *   alone      starting another process kills it
 *   forbidden  seccomp() fails, as in a strict container
 *   busy       something else holds the one listener that a process may have
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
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

int main(int count, char **arguments) {
  long result = -1;
  if (count < 3 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)) return 125;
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
  }
  if (result >= 0) execvp(arguments[2], arguments + 2);
  perror("confine");
  return 125;
}
