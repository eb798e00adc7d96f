/* Inside a link or a Rust step, tells the tracer what a process reads without a system call. `core/src/trace/reads.rs` takes
 * the notices. Each is a letter, then `+` if the caller was loaded after the program started or `-` if not, then a name. */

#pragma once

#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdint.h>
#include <sys/auxv.h>

#include "build.h"
#include "confinement.h"

#define MOST_CODE_SEGMENTS 128
#define REMEMBERED_NOTICES 256

static struct {
    int has_started, is_on;
    /* The code that was there when the program started. */
    int segments;
    struct {
        uintptr_t start, size;
    } code[MOST_CODE_SEGMENTS];
    /* Hashes of the notices that were sent. One that is overwritten is only sent again. */
    uint64_t sent[REMEMBERED_NOTICES];
} watch;

/* An allocator reads variables before anything else can run, so this calls nothing that allocates. */
static char *find_variable(const char *name) {
    size_t length = strlen(name);
    for (char **at = environ; length && at && *at; at++)
        if (strncmp(*at, name, length) == 0 && (*at)[length] == '=') return *at + length + 1;
    return NULL;
}

/* Other libraries' constructors run before ours. Until then the build's variable is still in the environment. */
static int is_watching(void) {
    if (watch.has_started) return watch.is_on;
    const char *value = find_variable(BUILD_VARIABLE), *last = value ? strrchr(value, FIELD_SEPARATOR) : NULL;
    return last && last[1];
}

static int was_loaded_later(const void *caller) {
    for (int at = 0; at < watch.segments; at++)
        if ((uintptr_t)caller - watch.code[at].start < watch.code[at].size) return 0;
    return watch.has_started;
}

static void tell(char what, const void *caller, const char *name) {
    if (!is_watching()) return;
    size_t length = strnlen(name, PATH_MAX) + 2;
    char notice[length];
    notice[0] = what, notice[1] = was_loaded_later(caller) ? '+' : '-';
    memcpy(notice + 2, name, length - 2);
    /* FNV-1a. */
    uint64_t hash = 0xcbf29ce484222325;
    for (size_t at = 0; at < length; at++) hash = (hash ^ (unsigned char)notice[at]) * 0x100000001b3;
    uint64_t *slot = &watch.sent[hash % REMEMBERED_NOTICES];
    if (__atomic_load_n(slot, __ATOMIC_RELAXED) == hash) return;
    while (KERNEL(SYS_faccessat, NO_FOLDER, notice, NOTICE, length) == -EINTR) {}
    __atomic_store_n(slot, hash, __ATOMIC_RELAXED);
}

static int add_code(struct dl_phdr_info *object, size_t size, void *unused) {
    (void)size, (void)unused;
    for (int at = 0; at < object->dlpi_phnum && watch.segments < MOST_CODE_SEGMENTS; at++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[at];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X)) continue;
        watch.code[watch.segments].start = object->dlpi_addr + segment->p_vaddr;
        watch.code[watch.segments++].size = segment->p_memsz;
    }
    return 0;
}

static void start_watching(void) {
    watch.is_on = build.shared && *build.fields[FIELD_WATCHED];
    if (watch.is_on) dl_iterate_phdr(add_code, NULL);
    watch.has_started = 1;
    tell('L', NULL, "");
}

#define CALLER __builtin_return_address(0)

EXPORT char *getenv(const char *name) {
    tell('V', CALLER, name);
    return find_variable(name);
}

EXPORT char *secure_getenv(const char *name) {
    tell('V', CALLER, name);
    return getauxval(AT_SECURE) ? NULL : find_variable(name);
}

EXPORT char *getcwd(char *buffer, size_t size) {
    tell('F', CALLER, "");
    find_real_functions();
    return real.getcwd(buffer, size);
}

EXPORT int clock_gettime(clockid_t clock, struct timespec *time) {
    if (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE || clock == CLOCK_TAI) tell('C', CALLER, "");
    return real.clock_gettime ? real.clock_gettime(clock, time) : call_directly(SYS_clock_gettime, (long[6]){clock, (long)time});
}

EXPORT int gettimeofday(struct timeval *restrict time, void *restrict zone) {
    tell('C', CALLER, "");
    return real.gettimeofday ? real.gettimeofday(time, zone) : call_directly(SYS_gettimeofday, (long[6]){(long)time, (long)zone});
}

EXPORT time_t time(time_t *result) {
    tell('C', CALLER, "");
    if (real.time) return real.time(result);
    struct timespec time = {0};
    KERNEL(SYS_clock_gettime, CLOCK_REALTIME, &time);
    return result ? (*result = time.tv_sec) : time.tv_sec;
}

/* Rust's hash tables ask for their seeds with flags, and a program that wants random numbers has none. */
EXPORT ssize_t getrandom(void *buffer, size_t size, unsigned flags) {
    if (size && !flags) tell('R', CALLER, "");
    return real.getrandom ? real.getrandom(buffer, size, flags) : call_directly(SYS_getrandom, (long[6]){(long)buffer, size, flags});
}
