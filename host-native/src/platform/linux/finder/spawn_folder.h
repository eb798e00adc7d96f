/* Remembers the folder that `posix_spawn` is told to start a program in, since a relative path to the program starts there. */

#pragma once

#include <errno.h>
#include <string.h>

#include "real.h"

/* The folder has no known path. */
static char unknown_folder[] = "";

/* The folder is kept in the padding at the end of the actions, which the C library does not use. It is null if none was given. */
static char *folder_of(const posix_spawn_file_actions_t *actions) {
    char *folder = NULL;
    if (actions) memcpy(&folder, (const char *)(actions + 1) - sizeof folder, sizeof folder);
    return folder;
}

static void set_folder(posix_spawn_file_actions_t *actions, char *folder) {
    memcpy((char *)(actions + 1) - sizeof folder, &folder, sizeof folder);
}

static void replace_folder(posix_spawn_file_actions_t *actions, char *folder) {
    if (folder_of(actions) != unknown_folder) free(folder_of(actions));
    set_folder(actions, folder);
}

EXPORT int posix_spawn_file_actions_init(posix_spawn_file_actions_t *actions) {
    find_real_functions();
    int error = real.posix_spawn_file_actions_init(actions);
    set_folder(actions, NULL);
    return error;
}

EXPORT int posix_spawn_file_actions_destroy(posix_spawn_file_actions_t *actions) {
    find_real_functions();
    replace_folder(actions, NULL);
    return real.posix_spawn_file_actions_destroy(actions);
}

EXPORT int posix_spawn_file_actions_addchdir_np(posix_spawn_file_actions_t *actions, const char *path) {
    if (!real.posix_spawn_file_actions_addchdir_np) return ENOSYS;
    char *copy = *path == '/' || !folder_of(actions) ? strdup(path) : NULL;
    replace_folder(actions, copy ? copy : unknown_folder);
    return real.posix_spawn_file_actions_addchdir_np(actions, path);
}

EXPORT int posix_spawn_file_actions_addfchdir_np(posix_spawn_file_actions_t *actions, int folder) {
    if (!real.posix_spawn_file_actions_addfchdir_np) return ENOSYS;
    replace_folder(actions, unknown_folder);
    return real.posix_spawn_file_actions_addfchdir_np(actions, folder);
}
