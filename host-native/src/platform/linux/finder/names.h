/* Tells by its name whether a program may be a step. `autocache` then decides. */

#pragma once

#include "build.h"

/* A pattern has `*` for any text and `?` for any character, and ends at a space. */
static int matches(const char *pattern, const char *name) {
    /* After a mismatch, the last `*` takes one more character. */
    const char *after_star = NULL, *taken = NULL;
    while (*name) {
        if (*pattern == '*') after_star = ++pattern, taken = name;
        else if (*pattern != ' ' && (*pattern == '?' || *pattern == *name)) pattern++, name++;
        else if (after_star) pattern = after_star, name = ++taken;
        else return 0;
    }
    while (*pattern == '*') pattern++;
    return !*pattern || *pattern == ' ';
}

static const char *name_of(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static int is_among(const char *patterns, const char *path) {
    const char *name = name_of(path);
    for (; *patterns; patterns += strcspn(patterns, " "), patterns += *patterns == ' ')
        if (matches(patterns, name)) return 1;
    return 0;
}

/* Whether one of the patterns is the program's name, a slash and its first argument. */
static int is_excepted(const char *patterns, const char *path, const char *first) {
    const char *name = name_of(path);
    size_t length = strlen(name);
    for (; first && *patterns; patterns += strcspn(patterns, " "), patterns += *patterns == ' ')
        if (strncmp(patterns, name, length) == 0 && patterns[length] == '/' && matches(patterns + length + 1, first)) return 1;
    return 0;
}

static int may_be_step(const char *path, char *const *words) {
    if (is_among(build.fields[FIELD_TOOLS], path)) return !is_excepted(build.fields[FIELD_TOOLS], path, words[1]);
    if (!is_among(build.fields[FIELD_INTERPRETERS], path)) return 0;
    /* The script is the first word that is no option, or the second if the first is an option's value. */
    for (words++; *words && strcmp(*words, "-c") != 0; words++) {
        if (**words == '-') continue;
        if (is_among(build.fields[FIELD_TOOLS], *words)) return 1;
        if (*words[-1] != '-') break;
    }
    return 0;
}
