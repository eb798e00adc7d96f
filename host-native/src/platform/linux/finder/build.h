/* What a process knows of the build that it is part of. It learns that from two variables, which it then hides. */

#pragma once

#include <elf.h>
#include <string.h>
#include <unistd.h>

#define BUILD BUILD_VARIABLE "="
#define PRELOAD "LD_PRELOAD="

/* A process whose variable is longer than this finds no steps. */
#define LONGEST_VALUE 32768

static struct {
    /* The variable's value from its second field on. It is null outside a build. */
    const char *shared;
    const char *fields[FIELD_COUNT];
    /* This process, if it may have a line in the build's log, and otherwise 0. */
    pid_t process;
    /* The program has installed a seccomp filter, which may punish any system call that it does not make itself. */
    int is_confined;
} build;

/* The time of what runs inside a step belongs to the step. */
static int is_inside_step(void) { return *build.fields[FIELD_STEP] != 0; }

static int starts_with(const char *text, const char *start) { return strncmp(text, start, strlen(start)) == 0; }

/* The last entry of `variables` that starts with `start`. That is the one that the loader takes. */
static char **last_entry(char *const *variables, const char *start) {
    char *const *found = NULL;
    for (; variables && *variables; variables++)
        if (starts_with(*variables, start)) found = variables;
    return (char **)found;
}

/* Erases the text too, since `/proc/self/environ` shows it. */
static void remove_entry(char **entry) {
    memset(*entry, 0, strlen(*entry));
    while ((entry[0] = entry[1])) entry++;
}

/* Takes our library out of the environment. Returns whether that removed a whole entry. */
static int hide_library(const char *library) {
    char **entry = last_entry(environ, PRELOAD), *value = entry ? *entry + strlen(PRELOAD) : NULL;
    char *ours = value && strlen(value) >= strlen(library) ? value + strlen(value) - strlen(library) : NULL;
    if (!ours || strcmp(ours, library) != 0) return 0;
    /* The user's own libraries stay in an earlier entry, unless a shell has merged the two. */
    char **first = environ;
    while (!starts_with(*first, PRELOAD)) first++;
    if (ours == value || first != entry) return remove_entry(entry), 1;
    memset(ours - 1, 0, strlen(ours) + 1);
    return 0;
}

/* The copies are static, because the program may overwrite its environment, and may count its allocations. */
static void join_build(void) {
    /* The second follows the first at once, so that both usually fit in one page. */
    static char whole[2 * LONGEST_VALUE];
    char **entry = last_entry(environ, BUILD);
    if (!entry || strlen(*entry) >= LONGEST_VALUE) return;
    char *split = whole + strlen(*entry), *rest = split;
    strcpy(split, strcpy(whole, *entry + strlen(BUILD)));
    for (int field = 0; field < FIELD_COUNT; field++)
        if (!(build.fields[field] = strsep(&rest, (char[]){FIELD_SEPARATOR, 0}))) return;
    build.shared = whole + strlen(build.fields[FIELD_PARENT]);

    remove_entry(entry);
    if (!hide_library(build.fields[FIELD_LIBRARY])) return;
    /* Some runtimes expect the auxiliary vector right after the environment. The two free words become an item of it. */
    char **end = environ;
    while (*end) end++;
    end[1] = (char *)AT_IGNORE;
}

/* The most bytes that `write_build` needs. */
static size_t size_of_build(void) { return sizeof BUILD + strlen(build.fields[FIELD_PARENT]) + 16 + strlen(build.shared); }

/* Returns the end of the digits. */
static char *write_number(char *text, unsigned long number) {
    size_t length = 1;
    for (unsigned long rest = number; rest >= 10; rest /= 10) length++;
    for (size_t at = length; at--; number /= 10) text[at] = '0' + number % 10;
    return text + length;
}

/* The variable for a program that this process starts as its child, or becomes. */
static char *write_build(char *text, int is_child) {
    char *end = stpcpy(text, BUILD);
    strcpy(is_child && build.process ? write_number(end, build.process) : stpcpy(end, build.fields[FIELD_PARENT]), build.shared);
    return text;
}
