/* A `realpath` that tells the tracer of a whole path at once. The C library's waits for each part of the path, and gcc calls it for every
 * place where it seeks a system header, which would be two thirds of a compile's traced calls. */

#pragma once

#include "lookups.h"
#include "real_path.h"

#ifdef __GLIBC__

/* Whether a path is absolute, has no empty part, and has none that starts with a dot. */
static int is_plain(const char *path) {
    size_t length = strnlen(path, PATH_MAX);
    return *path == '/' && length < PATH_MAX && path[length - 1] != '/' && !strstr(path, "//") && !strstr(path, "/.");
}

/* Asks of each part of a plain path whether it is a link, unseen by the tracer. It returns EINVAL if none is, and else 0 or the
 * error at the part where it stopped. `reached` gets the path up to there. */
static int seek_link(const char *path, char *reached) {
    for (size_t length = 0; path[length];) {
        char target;
        length += 1 + strcspn(path + length + 1, "/");
        *(char *)mempcpy(reached, path, length) = 0;
        long result = KERNEL(SYS_readlinkat, UNSEEN_HERE, reached, &target, 1);
        if (result != -EINVAL) return result < 0 ? -result : 0;
    }
    return EINVAL;
}

static char *resolve(const char *path, char *buffer) {
    char *reached = build.shared && is_inside_step() && !build.is_confined && path && is_plain(path) ? strdup(path) : NULL;
    if (reached) {
        int error = seek_link(path, reached), is_answered = error == EINVAL || error == ENOENT;
        enum verdict verdict = is_answered ? log_own_lookup(SYS_faccessat, NO_FOLDER, path, RESOLVE, 0, 0) : MUST_WAIT;
        if (is_answered && (verdict == MUST_WAIT || verdict == IS_LINK || (verdict == IS_MISSING) != (error == ENOENT))) {
            while (KERNEL(SYS_faccessat, NO_FOLDER, path, RESOLVE) == -EINTR) {}
            error = seek_link(path, reached), is_answered = error == EINVAL || error == ENOENT;
        }
        /* The C library leaves the path of a missing part in the buffer. */
        if (is_answered && buffer) strcpy(buffer, reached);
        if (error != EINVAL || buffer) free(reached);
        if (is_answered) return errno = error, error == ENOENT ? NULL : buffer ? buffer : reached;
    }
    char *result;
    if (is_logging() && find_real_path(path, buffer, &(struct lookups){our_readlink, our_access}, &result)) return result;
    /* `dlsym` may find the old version of this function, which needs a buffer. */
    if (!buffer) return canonicalize_file_name(path);
    find_real_functions();
    return real.realpath(path, buffer);
}

EXPORT char *realpath(const char *restrict path, char *restrict buffer) {
    tell('F', CALLER, "");
    return resolve(path, buffer);
}

/* A program that was built with `_FORTIFY_SOURCE` calls this one. */
DEFINE(char *, __realpath_chk, (const char *path, char *buffer, size_t size)) {
    extern void __chk_fail(void);
    if (size < PATH_MAX) __chk_fail();
    return resolve(path, buffer);
}

#endif
