/* The functions that this library stands in front of. */

#pragma once

#include <dlfcn.h>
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
    real.are_found = 1;
}
