/* Logs a lookup with what is at its path. The tracer looks at the path later, and by that it can tell whether it has changed. */

#pragma once

#include <sys/stat.h>

#include "call_log.h"

/* The start of the kernel's `struct statx`, which older headers lack. */
struct found {
    uint32_t mask, block_size;
    uint64_t attributes;
    uint32_t links, user, group;
    uint16_t mode, spare;
    uint64_t inode, size, blocks, known_attributes;
    struct {
        int64_t seconds;
        uint32_t nanoseconds, spare;
    } accessed, born, changed, modified;
    uint32_t special_major, special_minor, major, minor;
    char rest[256 - LOGGED_STATX];
};

/* `STATX_BASIC_STATS | STATX_BTIME`. */
#define WANTED 0xfff

/* An `open` with no other flags changes nothing. */
#define READING_FLAGS (O_CLOEXEC | O_NOCTTY | O_NONBLOCK | O_DIRECTORY | O_NOFOLLOW | O_LARGEFILE | O_PATH)

enum verdict { MUST_WAIT, IS_MISSING, IS_FILE, IS_FOLDER, IS_LINK };

static int is_logging(void) { return call_log() && !logging.has_other_wrappers; }

/* The tracer has to see a young file before it is read, since another write in the same clock tick would leave no mark. */
static int is_settled(const struct found *it) {
    const struct call_log *log = logging.log;
    int64_t before = __atomic_load_n(&log->settled_before, __ATOMIC_RELAXED) / 1000000000;
    if (it->changed.seconds >= before || it->modified.seconds >= before || it->size > LARGEST_LOGGED) return 0;
    for (int at = 0; at < LOG_DEVICES; at++)
        if (__atomic_load_n(&log->devices[at], __ATOMIC_RELAXED) == ((uint64_t)it->major << 32 | it->minor)) return 1;
    return 0;
}

/* What such a path leads to depends on who asks, and when. */
static int is_virtual(const char *path) { return starts_with(path, "/proc") || starts_with(path, "/dev") || starts_with(path, "/sys"); }

/* Writes the path of a folder, and returns its length. That is 0 if it has none, or if there is no room. */
static size_t name_folder(int folder, char *text) {
    static const char GONE[] = " (deleted)";
    char link[32];
    if (folder != AT_FDCWD) *write_number(stpcpy(link, "/proc/self/fd/"), folder) = 0;
    long length = folder == AT_FDCWD ? KERNEL(SYS_getcwd, text, LOGGED_TEXT) - 1 : KERNEL(SYS_readlinkat, UNSEEN_HERE, link, text, LOGGED_TEXT);
    if (length <= 1 || length >= LOGGED_TEXT || *text != '/') return 0;
    text[length] = 0;
    return is_virtual(text) || strstr(text, GONE) ? 0 : length;
}

/* Logs the call `number` on `name` in `folder`, unless it has to wait. `third` and `fourth` are its other arguments. */
static enum verdict log_lookup(long number, int folder, const char *name, int third, int fourth, int follows) {
    if (!is_logging()) return MUST_WAIT;
    /* The kernel reads the name first, so that a bad address is an error as it would be without us. */
    struct found found;
    long result = KERNEL(SYS_statx, UNSEEN(folder), name, AT_NO_AUTOMOUNT | (follows ? 0 : AT_SYMLINK_NOFOLLOW), WANTED, &found);
    enum verdict verdict = result == -ENOENT                                  ? IS_MISSING
                           : result != 0                                      ? MUST_WAIT
                           : S_ISDIR(found.mode)                              ? IS_FOLDER
                           : S_ISREG(found.mode) && is_settled(&found)   ? IS_FILE
                           : S_ISLNK(found.mode) && is_settled(&found)   ? IS_LINK
                                                                              : MUST_WAIT;
    if (verdict == MUST_WAIT || !*name || is_virtual(name)) return MUST_WAIT;
    char text[LOGGED_TEXT];
    size_t start = *name == '/' ? 0 : name_folder(folder, text), length = start + strlen(name);
    if ((*name != '/' && !start) || length > LOGGED_TEXT) return MUST_WAIT;
    memcpy(text + start, name, length - start);
    return log_call(number, (int[3]){folder, third, fourth}, result ? NULL : &found, text, start, length) ? verdict : MUST_WAIT;
}
