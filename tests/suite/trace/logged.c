/* Reads files in ways that are hard on the call log. The first argument chooses one. */

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static void print_open(int file) {
    char text[64] = "none";
    ssize_t length = file < 0 ? 4 : read(file, text, sizeof text);
    write(1, text, length < 0 ? 0 : length);
    close(file);
}

static void print(const char *path) { print_open(open(path, O_RDONLY)); }

/* Tells the test, and waits for its signal. It makes no call that waits for the tracer, so the log stays unread. */
static void await_test(int file, const char *message) {
    sigset_t signals;
    int signal;
    sigemptyset(&signals), sigaddset(&signals, SIGWINCH);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    write(file, message, strlen(message));
    sigwait(&signals, &signal);
}

static void seek_many(int count) {
    for (int at = 0; at < count; at++) {
        char name[32];
        sprintf(name, "many/%d", at);
        if (access(name, F_OK) == 0) print(name);
    }
}

static void *seek_until_killed(void *unused) {
    for (struct stat status;;) stat("missing", &status);
    return unused;
}

/* Takes a ticket and never fills its entry, as a process does that is killed at that moment. */
static void leave_hole(void) {
    char line[512];
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps))
        if (strstr(line, "rw-s") && strstr(line, "memfd:autocache")) __atomic_fetch_add((uint64_t *)(strtoul(line, NULL, 16) + 128), 1, __ATOMIC_SEQ_CST);
}

int main(int count, char **words) {
    const char *mode = words[1];
    if (!strcmp(mode, "late")) {
        int mark = creat("has-read", 0644);
        await_test(1, "started;");
        print(words[2]);
        await_test(mark, "yes");
    } else if (!strcmp(mode, "full")) {
        seek_many(5000);
    } else if (!strcmp(mode, "killed")) {
        for (int at = 0; at < 20; at++) {
            pid_t child = fork();
            if (!child) seek_until_killed(NULL);
            usleep(300 + 37 * at), kill(child, SIGKILL), wait(NULL);
        }
        leave_hole();
        seek_many(5000);
    } else if (!strcmp(mode, "threads")) {
        pthread_t thread;
        pthread_create(&thread, NULL, seek_until_killed, NULL);
        for (int at = 0; at < 20; at++) {
            if (!fork()) seek_many(at == 19 ? 5000 : 10), _exit(0);
            wait(NULL);
        }
    } else if (!strcmp(mode, "vfork")) {
        if (!vfork()) seek_many(5000), execl("/bin/cat", "cat", "/dev/null", NULL), _exit(1);
        wait(NULL);
    } else if (!strcmp(mode, "raw")) {
        /* The folder's descriptor, and the current folder, change with no function that the library could see. */
        int folder = open(".", O_RDONLY);
        syscall(SYS_close, folder);
        syscall(SYS_openat, AT_FDCWD, "many", O_RDONLY);
        print_open(openat(folder, "0", O_RDONLY));
        syscall(SYS_fchdir, folder);
        print("2500");
        print_open(syscall(SYS_openat, AT_FDCWD, "4999", O_RDONLY));
    } else if (!strcmp(mode, "replace")) {
        print("in");
        write(creat("in", 0644), "new", 3);
        print("in");
    } else if (!strcmp(mode, "realpath")) {
        for (int at = 2; at < count; at++) {
            char buffer[PATH_MAX] = "";
            int error = realpath(words[at], buffer) ? 0 : errno;
            printf("%s: %d %s\n", words[at], error, !error || error == ENOENT ? buffer : "");
        }
    }
}
