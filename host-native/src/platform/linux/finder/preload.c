/* The library that is preloaded into a build's processes to find its steps. Each header has one of its jobs.
 *
 * A program must run as it would without the library. So the library keeps no descriptor open, writes no file, handles no signal,
 * has no thread-local storage, and puts nothing large on the stack. The constants that it shares with Rust come from `shared.rs`. */

#define _GNU_SOURCE

#include "confinement.h"
#include "lookups.h"
#include "questions.h"
#include "resolve.h"
#include "shell.h"
#include "start.h"
#include "watch.h"

__attribute__((constructor)) static void start(int count, char **words) {
    int error = errno;
    (void)count;
#ifndef __GLIBC__
    /* Only glibc passes a constructor the program's arguments. */
    words = (char *[]){program_invocation_name, NULL};
#endif
    find_real_functions();
    join_build();
    start_logging(words);
    start_watching();
    errno = error;
}
