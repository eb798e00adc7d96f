/* Keeps the calls of an `autocache` inside a traced step from waiting for that step's tracer. One that is no part of the step passes
 * the filter unseen, and one that only reads is logged.
 *
 * The linker gives the command these in place of the C library's functions. Any call that does not come by here waits, and is
 * just as safe. */

#pragma once

#include <limits.h>
#include <stdio.h>

#include "found.h"
#include "real_path.h"

static struct {
    /* Nothing that the process does is part of the step. */
    int is_unseen;
    /* While a step is looked up, this is the store's folder. */
    char store[PATH_MAX];
} own;

void autocache_set_unseen(int is_unseen) { __atomic_store_n(&own.is_unseen, is_unseen, __ATOMIC_RELAXED); }

int autocache_is_unseen(void) { return __atomic_load_n(&own.is_unseen, __ATOMIC_RELAXED); }

/* Call it when the tracer has started to follow this process. No other thread may be using a file. */
void autocache_start_lookup(const char *store) {
    if (strlen(store) < sizeof own.store) strcpy(own.store, store);
    if (!logging.has_joined) join_log();
    autocache_set_unseen(0);
}

static int is_private(const char *path) {
    size_t length = strlen(own.store);
    return autocache_is_unseen() || (length && path && strncmp(path, own.store, length) == 0 && (!path[length] || path[length] == '/'));
}

/* Makes a call on `path` in `folder`, or returns 0 if it has to wait. `arguments` come after the path. */
static int look_up(long number, int folder, const char *path, const long arguments[3], int follows, long *result) {
    enum verdict verdict = is_private(path) ? IS_FILE : log_lookup(number, folder, path, arguments[0], 0, follows);
    if (verdict == IS_MISSING) *result = (errno = ENOENT, -1);
    else if (verdict != MUST_WAIT)
        *result = call_directly(number, (long[6]){UNSEEN(folder), (long)path, arguments[0], arguments[1], arguments[2]});
    return verdict != MUST_WAIT;
}

int autocache_statx(int folder, const char *path, int flags, unsigned wanted, void *status) {
    long result, arguments[3] = {flags, wanted, (long)status};
    /* Asking about a file that is open tells the tracer nothing. */
    int is_open_file = flags & AT_EMPTY_PATH && path && !*path && *own.store;
    if (!is_open_file && look_up(SYS_statx, folder, path, arguments, !(flags & AT_SYMLINK_NOFOLLOW), &result)) return result;
    return call_directly(SYS_statx, (long[6]){is_open_file ? UNSEEN(folder) : folder, (long)path, flags, wanted, (long)status});
}

int __wrap_statx(int, const char *, int, unsigned, void *) __attribute__((alias("autocache_statx")));

int __wrap_open64(const char *path, int flags, int mode) {
    long result, arguments[3] = {flags, mode};
    int may_pass = is_private(path) || !(flags & ~READING_FLAGS);
    if (may_pass && look_up(SYS_openat, AT_FDCWD, path, arguments, !(flags & O_NOFOLLOW), &result)) return result;
    return openat(AT_FDCWD, path, flags, mode);
}

int __wrap_access(const char *path, int how) {
    long result;
    return look_up(SYS_faccessat, AT_FDCWD, path, (long[3]){how}, 1, &result) ? result : faccessat(AT_FDCWD, path, how, 0);
}

ssize_t __wrap_readlink(const char *path, char *text, size_t size) {
    long result;
    return look_up(SYS_readlinkat, AT_FDCWD, path, (long[3]){(long)text, size}, 0, &result) ? result : readlinkat(AT_FDCWD, path, text, size);
}

#ifdef __GLIBC__
/* The linker would send a call of `realpath` back here, so it goes by glibc's other name for that. */
extern char *__realpath_chk(const char *path, char *buffer, size_t size);

char *__wrap_realpath(const char *path, char *buffer) {
    char *result;
    int is_spared = autocache_is_unseen() || is_logging();
    if (is_spared && find_real_path(path, buffer, &(struct lookups){__wrap_readlink, __wrap_access}, &result)) return result;
    return buffer ? __realpath_chk(path, buffer, PATH_MAX) : canonicalize_file_name(path);
}
#endif

int __wrap_mkdir(const char *path, mode_t mode) {
    return is_private(path) ? call_directly(SYS_mkdirat, (long[6]){UNSEEN_HERE, (long)path, mode}) : mkdirat(AT_FDCWD, path, mode);
}

int __wrap_unlink(const char *path) {
    return is_private(path) ? call_directly(SYS_unlinkat, (long[6]){UNSEEN_HERE, (long)path}) : unlinkat(AT_FDCWD, path, 0);
}

int __wrap_rename(const char *from, const char *to) {
    if (!is_private(from) || !is_private(to)) return renameat(AT_FDCWD, from, AT_FDCWD, to);
    return call_directly(SYS_renameat, (long[6]){UNSEEN_HERE, (long)from, AT_FDCWD, (long)to});
}
