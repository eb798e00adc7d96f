/* The work of `realpath`, with the calls that the C library would make, but through functions that need not wait for the tracer. */

#pragma once

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "kernel.h"

#define MOST_LINKS 40

struct lookups {
    ssize_t (*readlink)(const char *, char *, size_t);
    int (*access)(const char *, int);
};

struct resolution {
    /* The path so far, which has no link in it and is empty for `/`, and what is still to be followed. */
    char done[PATH_MAX + 1], rest[PATH_MAX], target[PATH_MAX];
};

/* Whether the text after a name shows that it has to be a folder, although no later lookup will go through it. */
static int asks_for_folder(const char *rest) {
    if (*rest != '/') return 0;
    while (*rest == '/' || (*rest == '.' && (rest[1] == '/' || !rest[1]))) rest++;
    return !*rest || (rest[0] == '.' && rest[1] == '.' && (rest[2] == '/' || !rest[2]));
}

/* Returns 0 or an error's number. */
static int follow_path(struct resolution *it, const struct lookups *lookups) {
    char *end = it->done + strlen(it->done), *name = it->rest;
    for (int links = 0; *(name += strspn(name, "/"));) {
        size_t length = strcspn(name, "/");
        char *folder_end = end, *after = name + length;
        int dots = length <= 2 && strspn(name, ".") == length ? length : 0;
        if (dots == 2 && end > it->done) *(end = strrchr(it->done, '/')) = 0;
        if (dots) {
            name = after;
            continue;
        }
        if (end + length + 2 >= it->done + PATH_MAX) return ENAMETOOLONG;
        *(end = mempcpy(stpcpy(end, "/"), name, length)) = 0;
        name = after;
        ssize_t size = lookups->readlink(it->done, it->target, PATH_MAX);
        if (size < 0 && errno != EINVAL) return errno;
        if (size < 0 && asks_for_folder(after)) {
            strcpy(end, "/");
            if (lookups->access(it->done, F_OK) != 0) return EINVAL;
            *end = 0;
        }
        if (size < 0) continue;
        if (++links > MOST_LINKS || size + strlen(after) >= PATH_MAX) return ELOOP;
        strcpy(it->target + size, after);
        name = strcpy(it->rest, it->target);
        *(end = *name == '/' ? it->done : folder_end) = 0;
    }
    return 0;
}

/* Returns whether it has an answer, and then sets `result` and `errno` as `realpath` does. It has none in unusual cases. */
static int find_real_path(const char *path, char *buffer, const struct lookups *lookups, char **result) {
    struct resolution *it = path && *path && strnlen(path, PATH_MAX) < PATH_MAX ? malloc(sizeof *it) : NULL;
    if (!it) return 0;
    strcpy(it->rest, path);
    *it->done = 0;
    int has_start = *path == '/' || (KERNEL(SYS_getcwd, it->done, PATH_MAX) > 2 && *it->done == '/');
    int error = has_start ? follow_path(it, lookups) : EINVAL;
    const char *found = *it->done ? it->done : "/";
    /* The C library leaves the path of a missing part in the buffer. */
    if (buffer && (!error || error == ENOENT)) strcpy(buffer, found);
    *result = error ? NULL : buffer ? buffer : strdup(found);
    free(it);
    return error == ENOENT ? (errno = ENOENT, 1) : !error;
}
