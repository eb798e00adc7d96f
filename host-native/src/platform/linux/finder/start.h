/* The calls that start a program. They put `autocache` in front of one that may be a step, and pass this library on to any other.
 *
 * They may run between `vfork` and `exec`, so they take no lock and do not use `malloc`. */

#pragma once

#include <stdarg.h>

#include "inspect.h"
#include "log.h"
#include "names.h"
#include "scratch.h"
#include "spawn_folder.h"

/* A call that starts a program. It is one of the `exec` family unless `is_spawn` is set. */
struct start {
    const char *file;
    char *const *words, *const *variables;
    int searches_path;
    int is_spawn;
    pid_t *child;
    const posix_spawn_file_actions_t *actions;
    const posix_spawnattr_t *attributes;
};

/* What a call needs beyond its stack. */
struct workspace {
    struct scratch *scratch;
    /* The call as we make it. */
    struct start call;
    struct inspection inspection;
    /* The program's path for the new process, and for this one. */
    char path[PATH_MAX], located[PATH_MAX];
    /* The new call's words, then its variables, then the text of our two variables. */
    char *lists[];
};

static int carry_out(const struct start *call) {
    if (!call->is_spawn) return (call->searches_path ? real.execvpe : real.execve)(call->file, call->words, call->variables);
    return (call->searches_path ? real.posix_spawnp : real.posix_spawn)(call->child, call->file, call->actions, call->attributes,
                                                                        call->words, call->variables);
}

static const char *value_of(char *const *variables, const char *start) {
    char **entry = last_entry(variables, start);
    return entry ? *entry + strlen(start) : NULL;
}

/* Sets `located` to where the new process will find `path`, if that is known. */
static int locate(struct workspace *work) {
    const char *folder = *work->path == '/' ? NULL : folder_of(work->call.actions);
    if (folder && (!*folder || strlen(folder) + strlen(work->path) + 2 > PATH_MAX)) return 0;
    strcpy(folder ? stpcpy(stpcpy(work->located, folder), "/") : work->located, work->path);
    return 1;
}

static int is_folder(const char *path) {
    int folder = open_unseen(path, O_PATH | O_DIRECTORY);
    return folder >= 0 && (KERNEL(SYS_close, folder), 1);
}

/* Finds the file that the call will run. */
static int find_program(struct workspace *work) {
    const char *file = work->call.file;
    if (!work->call.searches_path || strchr(file, '/')) return strlen(file) < PATH_MAX && strcpy(work->path, file) && locate(work);
    const char *folders = value_of(environ, "PATH=");
    for (folders = folders ? folders : "/bin:/usr/bin";; folders++) {
        size_t length = strcspn(folders, ":");
        if (length + strlen(file) + 3 > PATH_MAX) return 0;
        strcpy(stpcpy(length ? mempcpy(work->path, folders, length) : stpcpy(work->path, "."), "/"), file);
        if (!locate(work)) return 0;
        /* The tracer has to see this search, since a step that we put `autocache` in front of makes none of its own. */
        if (access(work->located, X_OK) == 0 && !is_folder(work->located)) return 1;
        if (!*(folders += length)) return 0;
    }
}

static size_t count_of(char *const *list) {
    size_t count = 0;
    while (list && list[count]) count++;
    return count;
}

static int may_use(const char *path, int how) { return KERNEL(SYS_faccessat, UNSEEN_HERE, path, how) == 0; }

/* `autocache OPTION PATH` goes before a step's words, and both lists end in a null. */
#define MORE_WORDS 4
#define MORE_VARIABLES 3

static size_t size_of_workspace(const struct start *call) {
    const char *theirs = value_of(call->variables, PRELOAD);
    size_t pointers = count_of(call->words) + MORE_WORDS + count_of(call->variables) + MORE_VARIABLES;
    size_t preload = sizeof PRELOAD + (theirs ? strlen(theirs) + 1 : 0) + strlen(build.fields[FIELD_LIBRARY]);
    return sizeof(struct workspace) + pointers * sizeof(char *) + preload + size_of_build();
}

/* Carries out the call as we have made it, in a way that lets its workspace be freed if the call does not return. */
static int carry_out_ours(struct workspace *work) {
    struct leftover *leftover = work->call.is_spawn ? NULL : remember_leftover(work->scratch);
    int result = carry_out(&work->call);
    forget_leftover(leftover);
    return result;
}

enum preloading { WITHOUT_LIBRARY, WITH_LIBRARY };

/* Carries the call out with our variables after the user's own, which stay as they are. The words must be final. */
static int carry_out_in_build(struct workspace *work, const struct start *asked, enum preloading preloading) {
    size_t count = count_of(asked->variables);
    char **variables = work->lists + count_of(asked->words) + MORE_WORDS, **next = variables + count;
    char *text = (char *)(next + MORE_VARIABLES);
    if (count) memcpy(variables, asked->variables, count * sizeof *variables);
    if (preloading == WITH_LIBRARY) {
        const char *theirs = value_of(asked->variables, PRELOAD);
        text = stpcpy(*next++ = text, PRELOAD);
        text = stpcpy(theirs ? stpcpy(stpcpy(text, theirs), ":") : text, build.fields[FIELD_LIBRARY]) + 1;
    }
    *next++ = write_build(text, asked->is_spawn || (build.process && KERNEL(SYS_getpid) != build.process));
    *next = NULL;
    work->call.variables = variables;
    return carry_out_ours(work);
}

static void put_in_front(struct workspace *work, const struct start *asked, char *option) {
    char **words = work->lists;
    words[0] = "autocache", words[1] = option, words[2] = work->path;
    memcpy(words + 3, asked->words, (count_of(asked->words) + 1) * sizeof *words);
    work->call.file = build.fields[FIELD_PROGRAM], work->call.words = words, work->call.searches_path = 0;
}

/* Only glibc's loader takes the last of two variables with one name. */
static int can_add_library(const struct start *call) {
#ifndef __GLIBC__
    if (value_of(call->variables, PRELOAD)) return 0;
#endif
    (void)call;
    /* The library is out of reach after a change of user or of root. */
    return may_use(build.fields[FIELD_LIBRARY], R_OK);
}

/* Returns whether it has made the call, and then sets `result`. */
static int start_in_build(struct workspace *work, const struct start *asked, int *result) {
    work->call = *asked;
    if (!find_program(work)) return 0;
    enum preloading preloading = strcmp(name_of(work->path), "autocache") == 0 ? WITHOUT_LIBRARY : WITH_LIBRARY;
    if (preloading == WITH_LIBRARY) {
        enum kind kind = kind_of(work->located, &work->inspection);
        if (kind == NOT_A_PROGRAM) return 0;
        /* A tracer's filter would take the program's privileges away, so `autocache` has it started outside the step. */
        int needs_stand_in = kind == PRIVILEGED && is_inside_step();
        if ((needs_stand_in || may_be_step(work->path, asked->words)) && may_use(work->located, X_OK) &&
            may_use(build.fields[FIELD_PROGRAM], X_OK)) {
            put_in_front(work, asked, needs_stand_in ? PRIVILEGED_OPTION : "--found");
            *result = needs_stand_in ? carry_out_ours(work) : carry_out_in_build(work, asked, WITHOUT_LIBRARY);
            if (*result == 0) return 1;
            work->call = *asked;
        }
        if (kind != OPEN) log_closed_program(work->path);
        if (kind != OPEN || !can_add_library(asked)) return 0;
    }
    *result = carry_out_in_build(work, asked, preloading);
    /* Our variables may be what took the call past the system's limit. */
    return (asked->is_spawn ? *result : errno) != E2BIG;
}

static int start_program(const struct start *call) {
    find_real_functions();
    if (!call->is_spawn) identify_thread();
    if (!build.shared || !call->file || !count_of(call->words) || value_of(call->variables, BUILD)) return carry_out(call);
    if (build.is_confined) return log_closed_program(call->file), carry_out(call);
    struct scratch *scratch = new_scratch(size_of_workspace(call));
    if (!scratch) return carry_out(call);
    struct workspace *work = (struct workspace *)scratch->bytes;
    work->scratch = scratch;
    int result, has_started = start_in_build(work, call, &result);
    free_scratch(scratch);
    return has_started ? result : carry_out(call);
}

static int become(const char *file, char *const words[], char *const variables[], int searches_path) {
    return start_program(&(struct start){.file = file, .words = words, .variables = variables, .searches_path = searches_path});
}

EXPORT int execve(const char *file, char *const words[], char *const variables[]) { return become(file, words, variables, 0); }
EXPORT int execvpe(const char *file, char *const words[], char *const variables[]) { return become(file, words, variables, 1); }
EXPORT int execv(const char *file, char *const words[]) { return become(file, words, environ, 0); }
EXPORT int execvp(const char *file, char *const words[]) { return become(file, words, environ, 1); }

/* The C library keeps these words on the stack too. */
static int become_listed(const char *file, const char *first, va_list rest, int has_variables, int searches_path) {
    va_list counted;
    size_t count = 1;
    va_copy(counted, rest);
    for (const char *word = first; word; word = va_arg(counted, char *)) count++;
    va_end(counted);
    char *words[count];
    for (size_t at = 0; at < count; at++) words[at] = at ? va_arg(rest, char *) : (char *)first;
    return become(file, words, has_variables ? va_arg(rest, char **) : environ, searches_path);
}

#define LISTED(name, has_variables, searches_path)                                  \
    EXPORT int name(const char *file, const char *first, ...) {                     \
        va_list rest;                                                               \
        va_start(rest, first);                                                      \
        int result = become_listed(file, first, rest, has_variables, searches_path); \
        va_end(rest);                                                               \
        return result;                                                              \
    }
LISTED(execl, 0, 0)
LISTED(execle, 1, 0)
LISTED(execlp, 0, 1)

#define SPAWN(name, searches_path)                                                                                   \
    EXPORT int name(pid_t *child, const char *file, const posix_spawn_file_actions_t *actions,                       \
                    const posix_spawnattr_t *attributes, char *const words[], char *const variables[]) {             \
        return start_program(&(struct start){file, words, variables, searches_path, 1, child, actions, attributes}); \
    }
SPAWN(posix_spawn, 0)
SPAWN(posix_spawnp, 1)
