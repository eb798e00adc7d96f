/* The smallest useful Lua interpreter: it runs one script file. */

#include <stdio.h>

#include "lauxlib.h"
#include "lua.h"
#include "lualib.h"

int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("usage: lua SCRIPT\n", stderr);
        return 2;
    }
    lua_State *state = luaL_newstate();
    if (state == NULL) {
        fputs("lua: out of memory\n", stderr);
        return 1;
    }
    luaL_openlibs(state);
    int failed = luaL_dofile(state, argv[1]);
    if (failed) {
        const char *message = lua_tostring(state, -1);
        fprintf(stderr, "lua: %s\n", message ? message : "the error is not a string");
    }
    lua_close(state);
    return failed;
}
