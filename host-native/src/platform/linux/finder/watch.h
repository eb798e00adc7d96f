/* Inside a step, tells the tracer what a process asks for without a system call that shows it. `Recording::hear` takes the notices.
 * Each is a letter, then `+` if the caller was loaded after the program started or `-` if not, then a name. */

#pragma once

#include <errno.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stddef.h>
#include <stdint.h>

#include "build.h"
#include "call_log.h"
#include "confinement.h"

#define MOST_CODE_SEGMENTS 128
#define REMEMBERED_NOTICES 256
#define CALLER __builtin_return_address(0)

static struct {
    /* Only a link or a Rust step has a use for the current folder. */
    int has_started, is_on, tells_all;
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
static int is_watching(int needs_all) {
    if (watch.has_started) return needs_all ? watch.tells_all : watch.is_on;
    const char *value = find_variable(BUILD_VARIABLE), *last = value ? strrchr(value, FIELD_SEPARATOR) : NULL;
    return last && (last[1] || !needs_all);
}

/* It is negative for code that was not there when the program started. */
static int segment_of(const void *code) {
    for (int at = 0; at < watch.segments; at++)
        if ((uintptr_t)code - watch.code[at].start < watch.code[at].size) return at;
    return -1;
}

static int was_loaded_later(const void *caller) { return segment_of(caller) < 0 && watch.has_started; }

static int has_other_wrappers(void) {
    int c_library = segment_of(real.posix_spawn_file_actions_init);
    for (size_t at = offsetof(__typeof__(real), open); at <= offsetof(__typeof__(real), sigaction); at += sizeof(void *)) {
        void *function;
        memcpy(&function, (char *)&real + at, sizeof function);
        if (function && segment_of(function) != c_library) return 1;
    }
    return 0;
}

static void tell(char what, const void *caller, const char *name) {
    if (!is_watching(what == 'F')) return;
    size_t length = strnlen(name, PATH_MAX) + 2;
    char notice[length];
    notice[0] = what, notice[1] = was_loaded_later(caller) ? '+' : '-';
    memcpy(notice + 2, name, length - 2);
    /* FNV-1a. */
    uint64_t hash = 0xcbf29ce484222325;
    for (size_t at = 0; at < length; at++) hash = (hash ^ (unsigned char)notice[at]) * 0x100000001b3;
    uint64_t *slot = &watch.sent[hash % REMEMBERED_NOTICES];
    if (__atomic_load_n(slot, __ATOMIC_RELAXED) == hash) return;
    if (!log_call(SYS_faccessat, (int[3]){NO_FOLDER, NOTICE}, NULL, notice, 0, length))
        while (KERNEL(SYS_faccessat, NO_FOLDER, notice, NOTICE, length) == -EINTR) {}
    __atomic_store_n(slot, hash, __ATOMIC_RELAXED);
}

/* Go's runtime does not call the C library, so this library hears nothing of it. */
static int has_go_note(uintptr_t notes, size_t size) {
    static const char TYPE_AND_NAME[] = "\4\0\0\0Go\0";
    return memmem((const void *)notes, size, TYPE_AND_NAME, sizeof TYPE_AND_NAME) != NULL;
}

static int add_code(struct dl_phdr_info *object, size_t size, void *is_go) {
    (void)size;
    for (int at = 0; at < object->dlpi_phnum && watch.segments < MOST_CODE_SEGMENTS; at++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[at];
        if (segment->p_type == PT_NOTE && has_go_note(object->dlpi_addr + segment->p_vaddr, segment->p_memsz)) *(int *)is_go = 1;
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X)) continue;
        watch.code[watch.segments].start = object->dlpi_addr + segment->p_vaddr;
        watch.code[watch.segments++].size = segment->p_memsz;
    }
    return 0;
}

static void start_watching(void) {
    int is_go = 0;
    watch.tells_all = build.shared && *build.fields[FIELD_WATCHED];
    watch.is_on = watch.tells_all || (build.shared && *build.fields[FIELD_STEP]);
    if (watch.is_on) dl_iterate_phdr(add_code, &is_go);
    watch.has_started = 1;
    if (!watch.is_on) return;
    logging.has_other_wrappers = has_other_wrappers();
    if (!logging.has_joined) join_log();
    pthread_atfork(NULL, NULL, identify_thread);
    if (!is_go) tell('L', NULL, "");
}
