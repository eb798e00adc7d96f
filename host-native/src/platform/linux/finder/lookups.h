/* The functions that look a path up and change nothing. Inside a step they log the call, and then pass the tracer's filter. */

#pragma once

#include "found.h"
#include "watch.h"

#ifdef __GLIBC__

/* Other libraries' constructors run before ours, and may be the first to need the log. */
static enum verdict log_own_lookup(long number, int folder, const char *name, int third, int fourth, int follows) {
    if (!logging.has_joined && is_watching(0)) join_log();
    return log_lookup(number, folder, name, third, fourth, follows);
}

/* The result of a call that was logged. If nothing was there, that is the answer, whatever has come since. */
#define UNLESS_MISSING(verdict, number, folder, ...) \
    (verdict == IS_MISSING ? (errno = ENOENT, -1) : call_directly(number, (long[6]){UNSEEN(folder), __VA_ARGS__}))

/* The result of one that waits. Before our constructor has run, looking the real function up may not be safe. */
#define REAL_OR(call, function, number, ...) (real.function ? real.function call : call_directly(number, (long[6]){__VA_ARGS__}))

/* C's headers give some of these names to other functions, so each is defined under a name of our own. */
#define DEFINE(type, name, parameters)                \
    EXPORT type our_##name parameters __asm__(#name); \
    EXPORT type our_##name parameters

/* Returns whether it has made the call, and then sets `file`. */
static int open_logged(int folder, const char *name, int flags, int *file) {
    if (flags & ~READING_FLAGS) return 0;
    enum verdict verdict = log_own_lookup(SYS_openat, folder, name, flags, 0, !(flags & O_NOFOLLOW));
    if (verdict != MUST_WAIT) *file = UNLESS_MISSING(verdict, SYS_openat, folder, (long)name, flags);
    return verdict != MUST_WAIT;
}

#define OPEN(name, parameters, folder, call)                                   \
    DEFINE(int, name, parameters) {                                            \
        va_list rest;                                                          \
        va_start(rest, flags);                                                 \
        int file, mode = __OPEN_NEEDS_MODE(flags) ? va_arg(rest, int) : 0;     \
        va_end(rest);                                                          \
        if (open_logged(folder, path, flags, &file)) return file;              \
        return REAL_OR(call, name, SYS_openat, folder, (long)path, flags, mode); \
    }
OPEN(open, (const char *path, int flags, ...), AT_FDCWD, (path, flags, mode))
OPEN(open64, (const char *path, int flags, ...), AT_FDCWD, (path, flags, mode))
OPEN(openat, (int folder, const char *path, int flags, ...), folder, (folder, path, flags, mode))
OPEN(openat64, (int folder, const char *path, int flags, ...), folder, (folder, path, flags, mode))

#define OPEN_STREAM(name)                                                                                    \
    DEFINE(FILE *, name, (const char *path, const char *mode)) {                                             \
        int file, is_plain = *mode == 'r' && !mode[1 + strspn(mode + 1, "bet")];                             \
        find_real_functions();                                                                               \
        if (!is_plain || !open_logged(AT_FDCWD, path, strchr(mode, 'e') ? O_CLOEXEC : 0, &file)) return real.name(path, mode); \
        FILE *stream = file < 0 ? NULL : fdopen(file, mode);                                                 \
        if (!stream && file >= 0) KERNEL(SYS_close, file);                                                   \
        return stream;                                                                                       \
    }
OPEN_STREAM(fopen)
OPEN_STREAM(fopen64)

#define STAT(name, parameters, folder, flags, call)                                                                        \
    DEFINE(int, name, parameters) {                                                                                        \
        int is_plain = !(flags & ~(AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT)), follows = !(flags & AT_SYMLINK_NOFOLLOW);      \
        enum verdict verdict = is_plain ? log_own_lookup(SYS_newfstatat, folder, path, 0, flags, follows) : MUST_WAIT;         \
        if (verdict != MUST_WAIT) return UNLESS_MISSING(verdict, SYS_newfstatat, folder, (long)path, (long)status, flags); \
        return REAL_OR(call, name, SYS_newfstatat, folder, (long)path, (long)status, flags);                               \
    }
STAT(stat, (const char *path, void *status), AT_FDCWD, 0, (path, status))
STAT(stat64, (const char *path, void *status), AT_FDCWD, 0, (path, status))
STAT(lstat, (const char *path, void *status), AT_FDCWD, AT_SYMLINK_NOFOLLOW, (path, status))
STAT(lstat64, (const char *path, void *status), AT_FDCWD, AT_SYMLINK_NOFOLLOW, (path, status))
STAT(fstatat, (int folder, const char *path, void *status, int flags), folder, flags, (folder, path, status, flags))
STAT(fstatat64, (int folder, const char *path, void *status, int flags), folder, flags, (folder, path, status, flags))

DEFINE(int, statx, (int folder, const char *path, int flags, unsigned wanted, void *status)) {
    int is_plain = !(flags & ~(AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT));
    enum verdict verdict = is_plain ? log_own_lookup(SYS_statx, folder, path, flags, 0, !(flags & AT_SYMLINK_NOFOLLOW)) : MUST_WAIT;
    if (verdict != MUST_WAIT) return UNLESS_MISSING(verdict, SYS_statx, folder, (long)path, flags, wanted, (long)status);
    return REAL_OR((folder, path, flags, wanted, status), statx, SYS_statx, folder, (long)path, flags, wanted, (long)status);
}

DEFINE(int, access, (const char *path, int how)) {
    enum verdict verdict = how & ~(R_OK | W_OK | X_OK) ? MUST_WAIT : log_own_lookup(SYS_faccessat, AT_FDCWD, path, how, 0, 1);
    if (verdict != MUST_WAIT) return UNLESS_MISSING(verdict, SYS_faccessat, AT_FDCWD, (long)path, how);
    return REAL_OR((path, how), access, SYS_faccessat, AT_FDCWD, (long)path, how);
}

#define READ_LINK(name, parameters, folder, call)                                                                    \
    DEFINE(ssize_t, name, parameters) {                                                                              \
        enum verdict verdict = (int)size > 0 ? log_own_lookup(SYS_readlinkat, folder, path, 0, 0, 0) : MUST_WAIT;        \
        if (verdict == IS_FILE || verdict == IS_FOLDER) return errno = EINVAL, -1;                                   \
        if (verdict != MUST_WAIT) return UNLESS_MISSING(verdict, SYS_readlinkat, folder, (long)path, (long)text, size); \
        return REAL_OR(call, name, SYS_readlinkat, folder, (long)path, (long)text, size);                            \
    }
READ_LINK(readlink, (const char *path, char *text, size_t size), AT_FDCWD, (path, text, size))
READ_LINK(readlinkat, (int folder, const char *path, char *text, size_t size), folder, (folder, path, text, size))

/* A question about the user is logged once. */
#define ASK_ID(name)                                                                                 \
    DEFINE(unsigned, name, (void)) {                                                                 \
        static int is_logged;                                                                        \
        if (!is_logged && is_logging()) is_logged = log_call(SYS_##name, (int[3]){0}, NULL, "", 0, 0); \
        if (is_logged && is_logging()) return KERNEL(SYS_##name, UNSEEN(0));                   \
        return real.name ? real.name() : KERNEL(SYS_##name);                                         \
    }
ASK_ID(getuid)
ASK_ID(geteuid)
ASK_ID(getgid)
ASK_ID(getegid)

/* The C library's makes these calls too, where no function here would see them. */
#define TEST_ACCESS(name)                                                                               \
    DEFINE(int, name, (const char *path, int how)) {                                                    \
        struct stat status;                                                                             \
        find_real_functions();                                                                          \
        if (!is_logging() || how & ~(R_OK | W_OK | X_OK)) return real.name(path, how);                  \
        if (our_stat(path, &status) != 0) return -1;                                                    \
        if (how == F_OK) return 0;                                                                      \
        int is_one_user = (our_getuid() == our_geteuid()) & (our_getgid() == our_getegid());            \
        return is_one_user ? our_access(path, how) : real.name(path, how);                              \
    }
TEST_ACCESS(eaccess)
TEST_ACCESS(euidaccess)

/* Some versions of the C library use a call that can also take a path, and that the filter therefore has to stop. */
#define STAT_OPEN(name)                                                                                                \
    DEFINE(int, name, (int file, void *status)) {                                                                      \
        return is_logging() || !real.name ? call_directly(SYS_fstat, (long[6]){file, (long)status}) : real.name(file, status); \
    }
STAT_OPEN(fstat)
STAT_OPEN(fstat64)

/* The tracer only has to see a handler that lets its signal interrupt calls. The C library passes the whole first register on to the
 * kernel, and where it does not, the call waits. */
DEFINE(int, sigaction, (int signal, const struct sigaction *action, struct sigaction *old)) {
    extern int __sigaction(int, const struct sigaction *, struct sigaction *);
    int (*set)(long, const struct sigaction *, struct sigaction *) = real.sigaction ? real.sigaction : (void *)__sigaction;
    int is_harmless = is_logging() && action && ((uintptr_t)action->sa_handler <= (uintptr_t)SIG_IGN || action->sa_flags & SA_RESTART);
    int result = set(is_harmless ? UNSEEN(signal) : signal, action, old);
#ifdef __x86_64__
    __asm__ volatile("xor %%edi, %%edi" ::: "rdi", "cc");
#endif
    return result;
}

#endif
