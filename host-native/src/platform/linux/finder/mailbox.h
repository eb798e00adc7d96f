/* Shared memory through which a build's processes send lines to its first process. Sending a line takes no system call, so no
 * limit or filter can object to it. A lost line costs only a row of the report. */

#pragma once

#include <string.h>

#include "kernel.h"

#define MAILBOX_SLOTS 127

enum slot_state { EMPTY, FILLING, FULL };

struct mailbox {
    /* The build's id. The mailbox's path has a process id in it, which may come to mean another process. */
    char id[LONGEST_LINE];
    struct slot {
        int state;
        char line[LONGEST_LINE];
    } slots[MAILBOX_SLOTS];
};

/* It returns null if the mailbox of the build `id` is not at `path`. */
static struct mailbox *open_mailbox(const char *path, const char *id) {
    char found[80];
    size_t length = strlen(id);
    int file = length && length <= sizeof found ? open_unseen(path, O_RDWR) : -1;
    if (file < 0) return NULL;
    int is_ours = KERNEL(SYS_pread64, file, found, length, 0) == (long)length && memcmp(found, id, length) == 0;
    struct mailbox *mailbox = is_ours ? map(file, sizeof *mailbox) : NULL;
    KERNEL(SYS_close, file);
    return mailbox;
}

/* An empty slot, which the caller fills and then passes to `send_slot`. It is null if there is none. */
static struct slot *take_slot(struct mailbox *mailbox) {
    for (int at = 0; mailbox && at < MAILBOX_SLOTS; at++) {
        int expected = EMPTY;
        if (__atomic_compare_exchange_n(&mailbox->slots[at].state, &expected, FILLING, 0, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
            return &mailbox->slots[at];
    }
    return NULL;
}

static void send_slot(struct slot *slot) { __atomic_store_n(&slot->state, FULL, __ATOMIC_RELEASE); }
