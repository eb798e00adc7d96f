/* `system` and `popen`. The C library starts their shell without calling us, so its command starts it again inside the build. */

#pragma once

#include "start.h"

/* Quoting can make a command four times as long, and the system limits each argument to 128 KiB. */
#define LONGEST_COMMAND 16384

/* Returns the end of what it wrote. */
static char *write_quoted(char *end, const char *text) {
    for (*end++ = '\''; *text; text++) end = *text == '\'' ? stpcpy(end, "'\\''") : mempcpy(end, text, 1);
    return stpcpy(end, "'");
}

/* Its bytes are the command to give the shell in place of `script`. It is null if there can be none. */
static struct scratch *in_build(const char *script) {
    find_real_functions();
    if (!build.shared || build.is_confined || !script || strlen(script) > LONGEST_COMMAND) return NULL;
    const char *library = build.fields[FIELD_LIBRARY];
    size_t size = 4 * (size_of_build() + strlen(library) + strlen(script)) + 128;
    struct scratch *scratch = new_scratch(sizeof(struct inspection) + size + size_of_build());
    if (!scratch) return NULL;
    if (kind_of("/bin/sh", (struct inspection *)scratch->bytes) != OPEN || !may_use(library, R_OK)) return free_scratch(scratch), NULL;
    char *end = write_quoted(stpcpy(scratch->bytes, "export "), write_build(scratch->bytes + size, 1));
    end = write_quoted(stpcpy(end, " " PRELOAD "\"${LD_PRELOAD+$LD_PRELOAD:}\""), library);
    strcpy(write_quoted(stpcpy(end, "; exec /bin/sh -c "), script), " sh");
    return scratch;
}

EXPORT int system(const char *script) {
    struct scratch *longer = in_build(script);
    int status = real.system(longer ? longer->bytes : script);
    if (longer) free_scratch(longer);
    return status;
}

EXPORT FILE *popen(const char *script, const char *mode) {
    struct scratch *longer = in_build(script);
    FILE *stream = real.popen(longer ? longer->bytes : script, mode);
    if (longer) free_scratch(longer);
    return stream;
}
