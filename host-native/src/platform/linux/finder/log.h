/* The lines that a program which is no step adds to the build's log. `core/src/report/log.rs` reads them. */

#pragma once

#include <limits.h>
#include <pthread.h>

#include "build.h"
#include "mailbox.h"
#include "real.h"

/* A command that takes less than this many microseconds is not logged. */
#define WORTH_LOGGING 10000

static struct {
    struct mailbox *mailbox;
    long started;
    int is_forked;
    /* As JSON. Programs may overwrite their arguments, so the words are a copy. Both fit in a line with room to spare. */
    char words[LONGEST_LINE * 3 / 8], folder[LONGEST_LINE * 3 / 8];
} command;

static long now(void) {
    struct timespec time;
    real.clock_gettime(CLOCK_REALTIME, &time);
    return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

/* Adds as much of `text` as fits to the list of JSON strings in `list`. */
static void add_string(char *list, size_t room, const char *text) {
    size_t at = strlen(list);
    if (at + 8 > room) return;
    if (at > 0) list[at++] = ',';
    list[at++] = '"';
    for (; *text && at + 4 < room; text++) {
        if (*text == '"' || *text == '\\') list[at++] = '\\';
        list[at++] = (unsigned char)*text < ' ' ? ' ' : *text;
    }
    strcpy(list + at, "\"");
}

static void note_fork(void) { command.is_forked = 1; }

static void start_logging(char **words) {
    static char folder[PATH_MAX];
    if (!build.shared || is_inside_step()) return;
    if (!(command.mailbox = open_mailbox(build.fields[FIELD_MAILBOX], build.fields[FIELD_ID]))) return;
    build.process = KERNEL(SYS_getpid);
    command.started = now();
    pthread_atfork(NULL, NULL, note_fork);
    add_string(command.folder, sizeof command.folder, KERNEL(SYS_getcwd, folder, sizeof folder) > 0 ? folder : "");
    for (; words && *words; words++) add_string(command.words, sizeof command.words, *words);
}

/* Tells the report that no step was looked for under the program at `path`. */
static void log_closed_program(const char *path) {
    struct slot *slot = take_slot(command.mailbox);
    if (!slot) return;
    char *list = stpcpy(slot->line, "{\"closed\":");
    add_string(list, sizeof command.words, path);
    strcat(list, "}");
    send_slot(slot);
}

/* A child of `vfork` cannot be told from its parent without a system call, so it may send the parent's line early. The report
 * keeps the last one. A strict seccomp mode forbids even reading the clock. */
static void log_this_command(void) {
    if (!command.mailbox || command.is_forked || build.is_confined) return;
    long ended = now();
    struct slot *slot = ended - command.started < WORTH_LOGGING ? NULL : take_slot(command.mailbox);
    if (!slot) return;
    char *end = write_number(stpcpy(slot->line, "{\"command\":{\"span\":{\"process\":"), build.process);
    end = write_number(stpcpy(end, ",\"parent\":"), atol(build.fields[FIELD_PARENT]));
    end = write_number(stpcpy(end, ",\"start\":"), command.started);
    end = write_number(stpcpy(end, ",\"end\":"), ended);
    end = stpcpy(stpcpy(end, "},\"folder\":"), command.folder);
    strcpy(stpcpy(stpcpy(end, ",\"words\":["), command.words), "]}}");
    send_slot(slot);
}

__attribute__((destructor)) static void end(void) { log_this_command(); }

EXPORT void _exit(int status) {
    log_this_command();
    for (;;) KERNEL(SYS_exit_group, status);
}
