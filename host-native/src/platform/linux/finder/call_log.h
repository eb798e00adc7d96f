/* Shared memory in which a step's processes log calls that only read, so that they need not wait for the tracer.
 * `tracer/log.rs` reads it, and has the same layout.
 *
 * An entry is published before its process can learn anything from the call. So one that is left half written, by a process
 * that was killed, stands for nothing. Whenever a call cannot be logged, it waits instead. */

#pragma once

#include <errno.h>
#include <stdint.h>
#include <string.h>

#include "build.h"
#include "kernel.h"

struct entry {
    /* Its ticket plus one, once the rest is there. */
    uint64_t published;
    uint32_t caller;
    /* The system call, and its first, third and fourth arguments. The second is the name. */
    int32_t number, arguments[3];
    uint16_t folder_length, name_length;
    /* What is at the path. It is all zeros if nothing is. */
    char found[LOGGED_STATX];
    /* The path of the folder that the name starts from, and then the name. */
    char text[LOGGED_TEXT];
};

struct call_log {
    /* Where the log is, as the answer to `JOIN` says. */
    uint64_t place;
    /* The last write to a file has to be older than this, and its device has to be one of these. */
    int64_t settled_before;
    uint64_t devices[LOG_DEVICES];
    /* The next ticket, and the oldest whose entry the tracer has not read. */
    uint64_t head __attribute__((aligned(64))), tail __attribute__((aligned(64)));
    struct entry entries[LOG_ENTRIES] __attribute__((aligned(512)));
};

static struct {
    struct call_log *log;
    uint32_t caller;
    int has_joined;
    /* Another library stands between this one and the C library, so a call must not go straight to the kernel. */
    int has_other_wrappers;
} logging;

/* Tells the tracer that the library is in this process, and maps the log if there is one for it. */
static void join_log(void) {
    long answer;
    logging.has_joined = 1;
    while ((answer = KERNEL(SYS_faccessat, NO_FOLDER, KERNEL(SYS_gettid), JOIN)) == -EINTR) {}
    if (answer <= 0) return;
    uint64_t place = answer & ((1L << (PROCESS_BITS + DESCRIPTOR_BITS)) - 1), found = 0;
    char path[48], *end = write_number(stpcpy(path, "/proc/"), place >> DESCRIPTOR_BITS);
    *write_number(stpcpy(end, "/fd/"), place & ((1 << DESCRIPTOR_BITS) - 1)) = 0;
    int file = open_unseen(path, O_RDWR);
    if (file < 0) return;
    KERNEL(SYS_pread64, file, &found, sizeof found, 0);
    logging.caller = answer >> (PROCESS_BITS + DESCRIPTOR_BITS);
    if (found == place) __atomic_store_n(&logging.log, map(file, sizeof *logging.log), __ATOMIC_RELEASE);
    KERNEL(SYS_close, file);
}

/* It is null if this process's calls have to wait. */
static struct call_log *call_log(void) { return build.is_confined ? NULL : __atomic_load_n(&logging.log, __ATOMIC_ACQUIRE); }

/* Returns whether there was room. `found` may be null. The first `folder_length` bytes of `text` are the folder's. */
static int log_call(long number, const int arguments[3], const void *found, const char *text, size_t folder_length, size_t length) {
    struct call_log *log = call_log();
    if (!log || length > LOGGED_TEXT) return 0;
    uint64_t ticket = __atomic_load_n(&log->head, __ATOMIC_RELAXED);
    do {
        if (ticket - __atomic_load_n(&log->tail, __ATOMIC_ACQUIRE) >= LOG_ENTRIES) return 0;
    } while (!__atomic_compare_exchange_n(&log->head, &ticket, ticket + 1, 1, __ATOMIC_ACQ_REL, __ATOMIC_RELAXED));
    struct entry *entry = &log->entries[ticket % LOG_ENTRIES];
    entry->caller = logging.caller, entry->number = number;
    entry->folder_length = folder_length, entry->name_length = length - folder_length;
    memcpy(entry->arguments, arguments, sizeof entry->arguments);
    found ? memcpy(entry->found, found, LOGGED_STATX) : memset(entry->found, 0, LOGGED_STATX);
    memcpy(entry->text, text, length);
    __atomic_store_n(&entry->published, ticket + 1, __ATOMIC_RELEASE);
    return 1;
}

/* Spares the tracer from finding out what a new process is. */
static void identify_thread(void) {
    if (call_log()) log_call(IDENTIFY, (int[3]){KERNEL(SYS_gettid)}, NULL, "", 0, 0);
}
