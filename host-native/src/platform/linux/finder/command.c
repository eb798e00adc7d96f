/* What the `autocache` command shares with the preloaded library. `mod.rs`, `mailbox.rs` and `unseen.rs` call these. */

#define _GNU_SOURCE
#include "inspect.h"
#include "mailbox.h"
#include "own_calls.h"

int autocache_can_preload(const char *path) {
    struct inspection inspection;
    return kind_of(path, &inspection) == OPEN;
}

int autocache_gains_privileges(const char *path) {
    struct inspection inspection;
    return kind_of(path, &inspection) == PRIVILEGED;
}

size_t autocache_mailbox_size(void) { return sizeof(struct mailbox); }

struct mailbox *autocache_open_mailbox(const char *path, const char *id) { return open_mailbox(path, id); }

void autocache_send_line(struct mailbox *mailbox, const char *line) {
    struct slot *slot = strlen(line) < LONGEST_LINE ? take_slot(mailbox) : NULL;
    if (slot) strcpy(slot->line, line), send_slot(slot);
}

/* Moves one line that was sent into `line`, which has `LONGEST_LINE` bytes. Returns whether there was one. */
int autocache_receive_line(struct mailbox *mailbox, char *line) {
    for (struct slot *slot = mailbox->slots; slot < mailbox->slots + MAILBOX_SLOTS; slot++) {
        if (__atomic_load_n(&slot->state, __ATOMIC_ACQUIRE) != FULL) continue;
        memcpy(line, slot->line, LONGEST_LINE);
        __atomic_store_n(&slot->state, EMPTY, __ATOMIC_RELEASE);
        return 1;
    }
    return 0;
}
