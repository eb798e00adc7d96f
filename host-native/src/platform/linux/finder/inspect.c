/* Lets the command ask what the preloaded library asks. */

#define _GNU_SOURCE
#include "inspect.h"

int autocache_can_preload(const char *path) { return kind_of(path, 0) == OPEN; }
