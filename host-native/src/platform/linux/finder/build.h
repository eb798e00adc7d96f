/* What a process knows of the build that it is part of, and the lines that it adds to the build's log. */

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define BUILD "AUTO_CACHE_BUILD="
#define PRELOAD "LD_PRELOAD="
#define SEPARATOR "\x1f"

/* A command that takes less than this many microseconds is not logged. */
#define WORTH_LOGGING 10000

/* The variable's fields, in the order in which `core/src/front/build/context.rs` writes them. */
enum field { PARENT, LIBRARY, PROGRAM, LOG, ROOT, STEP, TOOLS, INTERPRETERS, WATCHED, FIELDS };

static struct {
    /* The variable's value from its second field on. It is null outside a build. */
    const char *shared;
    const char *fields[FIELDS];
    pid_t process;
    long started;
    /* The command's words, as a JSON array's items. Programs may overwrite their arguments, so this is a copy. */
    char words[1024];
    char folder[1024];
} build;

static long now(void) {
    struct timespec time;
    /* Our own reading of the clock is not the program's, so it goes past `watch.h`. */
    syscall(SYS_clock_gettime, CLOCK_REALTIME, &time);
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

/* One write, so that the lines of parallel commands do not mix. A lost line costs only a row of the report. */
static void add_to_log(const char *line) {
    int log = syscall(SYS_openat, UNSEEN_HERE, build.fields[LOG], O_WRONLY | O_APPEND | O_CLOEXEC);
    if (log < 0) return;
    syscall(SYS_write, log, line, strlen(line));
    close(log);
}

/* The time of what runs inside a step belongs to the step. */
static int is_inside_step(void) { return *build.fields[STEP] != 0; }

static void log_closed_program(const char *path) {
    char name[256] = "", line[sizeof name + 32] = "{\"closed\":";
    add_string(name, sizeof name, path);
    add_to_log(strcat(strcat(line, name), "}\n"));
}

static void log_this_command(void) {
    long ended = now();
    if (!build.shared || is_inside_step() || ended - build.started < WORTH_LOGGING || getpid() != build.process) return;
    char line[sizeof build.words + sizeof build.folder + 256];
    snprintf(line, sizeof line,
             "{\"command\":{\"span\":{\"process\":%d,\"parent\":%s,\"start\":%ld,\"end\":%ld},\"folder\":%s,\"words\":[%s]}}\n",
             build.process, build.fields[PARENT], build.started, ended, build.folder, build.words);
    add_to_log(line);
}

/* Takes our two variables out of the environment, so that the program sees what it would have seen without us. */
static void join_build(char **words) {
    char *value = NULL, **kept = environ;
    for (char **at = environ; at && *at; at++)
        if (strncmp(*at, BUILD, strlen(BUILD)) == 0) value = *at + strlen(BUILD);
    char *copy = value ? strdup(value) : NULL;
    for (int field = 0; field < FIELDS; field++)
        if (!(build.fields[field] = strsep(&copy, SEPARATOR))) return;
    if (!(build.shared = strdup(value + strlen(build.fields[PARENT])))) return;

    for (char **at = environ; *at; at++) {
        /* Ours is the last library in the list. */
        char *ours = strncmp(*at, PRELOAD, strlen(PRELOAD)) == 0 ? strstr(*at, build.fields[LIBRARY]) : NULL;
        if (ours == *at + strlen(PRELOAD) || strncmp(*at, BUILD, strlen(BUILD)) == 0) continue;
        if (ours) ours[-1] = 0;
        *kept++ = *at;
    }
    *kept = NULL;

    char folder[PATH_MAX];
    build.process = getpid();
    build.started = now();
    add_string(build.folder, sizeof build.folder, syscall(SYS_getcwd, folder, sizeof folder) > 0 ? folder : "");
    for (; words && *words; words++) add_string(build.words, sizeof build.words, *words);
}
