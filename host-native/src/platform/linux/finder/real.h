/* The functions that this library stands in front of. */

#pragma once

#include <dlfcn.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))

static struct {
    __typeof__(execve) *execve, *execvpe;
    __typeof__(posix_spawn) *posix_spawn, *posix_spawnp;
    __typeof__(posix_spawn_file_actions_init) *posix_spawn_file_actions_init, *posix_spawn_file_actions_destroy;
    int (*posix_spawn_file_actions_addchdir_np)(posix_spawn_file_actions_t *, const char *);
    int (*posix_spawn_file_actions_addfchdir_np)(posix_spawn_file_actions_t *, int);
    __typeof__(system) *system;
    __typeof__(popen) *popen;
    __typeof__(realpath) *realpath;
    __typeof__(getcwd) *getcwd;
    __typeof__(clock_gettime) *clock_gettime;
    __typeof__(time) *time;
    __typeof__(clock) *clock;
    int (*gettimeofday)(struct timeval *, void *);
    ssize_t (*getrandom)(void *, size_t, unsigned);
    int (*prctl)(int, ...);
    long (*syscall)(long, ...);
    /* From here to `sigaction`, these are the functions whose calls may be logged. */
    int (*open)(const char *, int, ...), (*open64)(const char *, int, ...);
    int (*openat)(int, const char *, int, ...), (*openat64)(int, const char *, int, ...);
    FILE *(*fopen)(const char *, const char *), *(*fopen64)(const char *, const char *);
    int (*stat)(const char *, void *), (*stat64)(const char *, void *), (*lstat)(const char *, void *), (*lstat64)(const char *, void *);
    int (*fstatat)(int, const char *, void *, int), (*fstatat64)(int, const char *, void *, int);
    int (*statx)(int, const char *, int, unsigned, void *), (*access)(const char *, int);
    int (*eaccess)(const char *, int), (*euidaccess)(const char *, int), (*fstat)(int, void *), (*fstat64)(int, void *);
    ssize_t (*readlink)(const char *, char *, size_t), (*readlinkat)(int, const char *, char *, size_t);
    unsigned (*getuid)(void), (*geteuid)(void), (*getgid)(void), (*getegid)(void);
    int (*sigaction)(long, const struct sigaction *, struct sigaction *);
    int are_found;
} real;

#define FIND(name) real.name = dlsym(RTLD_NEXT, #name)

/* They are all found at the start, because `dlsym` needs much stack, and takes a lock that a child of `vfork` must not.
 * Another library's constructor may call one of them before ours has run. */
static void find_real_functions(void) {
    if (real.are_found) return;
    FIND(execve), FIND(execvpe), FIND(posix_spawn), FIND(posix_spawnp), FIND(system), FIND(popen);
    FIND(posix_spawn_file_actions_init), FIND(posix_spawn_file_actions_destroy);
    FIND(posix_spawn_file_actions_addchdir_np), FIND(posix_spawn_file_actions_addfchdir_np);
    FIND(realpath), FIND(getcwd), FIND(clock_gettime), FIND(time), FIND(clock), FIND(gettimeofday), FIND(getrandom);
    FIND(prctl), FIND(syscall);
#ifdef __GLIBC__
    FIND(open), FIND(open64), FIND(openat), FIND(openat64), FIND(fopen), FIND(fopen64);
    FIND(stat), FIND(stat64), FIND(lstat), FIND(lstat64), FIND(fstatat), FIND(fstatat64), FIND(statx), FIND(access);
    FIND(eaccess), FIND(euidaccess), FIND(fstat), FIND(fstat64);
    FIND(readlink), FIND(readlinkat), FIND(getuid), FIND(geteuid), FIND(getgid), FIND(getegid), FIND(sigaction);
#endif
    real.are_found = 1;
}
