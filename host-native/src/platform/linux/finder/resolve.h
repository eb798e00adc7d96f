/* A `realpath` that waits for the tracer once. The C library's waits for each part of the path, and gcc calls it for every
 * place where it seeks a system header, which would be two thirds of a compile's traced calls. */

#ifdef __GLIBC__

/* The mode of the `faccessat` that carries the path. `tracer/calls.rs` has the same number. */
#define RESOLVE 0x0ac10002

/* Whether a path is absolute, has no empty part, and has none that starts with a dot. */
static int is_plain(const char *path) {
    size_t length = strnlen(path, PATH_MAX);
    return *path == '/' && length < PATH_MAX && path[length - 1] != '/' && !strstr(path, "//") && !strstr(path, "/.");
}

/* Asks of each part of a plain path whether it is a link, unseen by the tracer. It returns EINVAL if none is, and else 0 or the
 * error at the part where it stopped. `reached` gets the path up to there. */
static int seek_link(const char *path, char reached[PATH_MAX]) {
    for (size_t length = 0; path[length];) {
        char target;
        length += 1 + strcspn(path + length + 1, "/");
        *(char *)mempcpy(reached, path, length) = 0;
        if (syscall(SYS_readlinkat, UNSEEN_HERE, reached, &target, 1) >= 0) return 0;
        if (errno != EINVAL) return errno;
    }
    return EINVAL;
}

EXPORT char *realpath(const char *restrict path, char *restrict buffer) {
    static __typeof__(realpath) *real_realpath;
    tell('F', CALLER, "");
    if (build.shared && is_inside_step() && path && is_plain(path)) {
        char own[PATH_MAX];
        while (syscall(SYS_faccessat, NO_FOLDER, path, RESOLVE) < 0 && errno == EINTR) {}
        int error = seek_link(path, own);
        if (error == EINVAL) return buffer ? strcpy(buffer, own) : strdup(own);
        /* The C library leaves the path of the missing part in the buffer. */
        if (error == ENOENT && buffer) strcpy(buffer, own);
        if (error == ENOENT) return NULL;
    }
    /* `dlsym` may find the old version of this function, which needs a buffer. */
    if (!buffer) return canonicalize_file_name(path);
    if (!real_realpath) real_realpath = dlsym(RTLD_NEXT, "realpath");
    return real_realpath(path, buffer);
}

#endif
