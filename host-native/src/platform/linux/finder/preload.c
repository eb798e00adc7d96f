/* The library that finds a build's steps. It is preloaded into the build's processes, and puts `autocache` in front of each
 * program that they start if its name may be a step's. `autocache` then decides.
 *
 * The calls that start programs run between `vfork` and `exec`, so they take no lock and allocate only on the stack. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <spawn.h>
#include <stdarg.h>

#include "inspect.h"

#define EXPORT __attribute__((visibility("default")))

#include "build.h"
#include "watch.h"

#include "resolve.h"

/* Beyond this many arguments and variables, or bytes of a shell's command, a copy may not fit on the stack. */
#define MOST_WORDS 20000
#define LONGEST_COMMAND 16384

static struct {
    __typeof__(execve) *execve, *execvpe;
    __typeof__(posix_spawn) *posix_spawn, *posix_spawnp;
    __typeof__(posix_spawn_file_actions_init) *init_actions;
    int (*add_chdir)(posix_spawn_file_actions_t *, const char *);
    int (*add_fchdir)(posix_spawn_file_actions_t *, int);
    __typeof__(system) *system;
    __typeof__(popen) *popen;
} real;

/* Another library's constructor may start a program before ours has run. */
static void find_real_calls(void) {
    if (real.popen) return;
    real.execve = dlsym(RTLD_NEXT, "execve");
    real.execvpe = dlsym(RTLD_NEXT, "execvpe");
    real.posix_spawn = dlsym(RTLD_NEXT, "posix_spawn");
    real.posix_spawnp = dlsym(RTLD_NEXT, "posix_spawnp");
    real.init_actions = dlsym(RTLD_NEXT, "posix_spawn_file_actions_init");
    real.add_chdir = dlsym(RTLD_NEXT, "posix_spawn_file_actions_addchdir_np");
    real.add_fchdir = dlsym(RTLD_NEXT, "posix_spawn_file_actions_addfchdir_np");
    real.system = dlsym(RTLD_NEXT, "system");
    real.popen = dlsym(RTLD_NEXT, "popen");
}

__attribute__((constructor)) static void start(int count, char **words) {
    int error = errno;
    (void)count;
#ifndef __GLIBC__
    /* Only glibc passes a constructor the program's arguments. */
    words = (char *[]){program_invocation_name, NULL};
#endif
    find_real_calls();
    join_build(words);
    start_watching();
    errno = error;
}

__attribute__((destructor)) static void end(void) { log_this_command(); }

EXPORT void _exit(int status) {
    log_this_command();
    for (;;) syscall(SYS_exit_group, status);
}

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

static int carry_out(const struct start *call) {
    if (!call->is_spawn) return (call->searches_path ? real.execvpe : real.execve)(call->file, call->words, call->variables);
    return (call->searches_path ? real.posix_spawnp : real.posix_spawn)(call->child, call->file, call->actions, call->attributes,
                                                                        call->words, call->variables);
}

/* The folder that this thread last told `posix_spawn` to start in. It is empty if it has no known path. */
static __thread __attribute__((tls_model("initial-exec"))) struct {
    const posix_spawn_file_actions_t *actions;
    char path[512];
} spawn_folder;

/* New actions may have the address of old ones. */
EXPORT int posix_spawn_file_actions_init(posix_spawn_file_actions_t *actions) {
    find_real_calls();
    if (actions == spawn_folder.actions) spawn_folder.actions = NULL;
    return real.init_actions(actions);
}

EXPORT int posix_spawn_file_actions_addchdir_np(posix_spawn_file_actions_t *actions, const char *path) {
    find_real_calls();
    spawn_folder.actions = actions;
    strcpy(spawn_folder.path, strlen(path) < sizeof spawn_folder.path ? path : "");
    return real.add_chdir ? real.add_chdir(actions, path) : ENOSYS;
}

EXPORT int posix_spawn_file_actions_addfchdir_np(posix_spawn_file_actions_t *actions, int folder) {
    find_real_calls();
    spawn_folder.actions = actions;
    *spawn_folder.path = 0;
    return real.add_fchdir ? real.add_fchdir(actions, folder) : ENOSYS;
}

static const char *value_of(char *const *variables, const char *name) {
    for (; variables && *variables; variables++)
        if (strncmp(*variables, name, strlen(name)) == 0) return *variables + strlen(name);
    return NULL;
}

/* Where the new process will find `path`, if that is known. */
static int locate(const struct start *call, const char *path, char located[PATH_MAX]) {
    int is_moved = *path != '/' && call->actions && call->actions == spawn_folder.actions;
    if ((is_moved && !*spawn_folder.path) || strlen(path) + sizeof spawn_folder.path >= PATH_MAX) return 0;
    strcpy(is_moved ? stpcpy(stpcpy(located, spawn_folder.path), "/") : located, path);
    return 1;
}

static int is_folder(const char *path) {
    int folder = syscall(SYS_openat, UNSEEN_HERE, path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return folder >= 0 && (close(folder), 1);
}

/* Finds the file that the call will run: its `path` for the new process, and the same `located` for this one. */
static int find_program(const struct start *call, char path[PATH_MAX], char located[PATH_MAX]) {
    if (!call->searches_path || strchr(call->file, '/'))
        return locate(call, call->file, located) && strcpy(path, call->file);
    const char *folders = value_of(environ, "PATH=");
    for (folders = folders ? folders : "/bin:/usr/bin";; folders++) {
        size_t length = strcspn(folders, ":");
        if (length + strlen(call->file) + 3 > PATH_MAX) return 0;
        strcpy(stpcpy(length ? mempcpy(path, folders, length) : stpcpy(path, "."), "/"), call->file);
        if (!locate(call, path, located)) return 0;
        /* The tracer has to see this search, since a step that we put `autocache` in front of makes none of its own. */
        if (access(located, X_OK) == 0 && !is_folder(located)) return 1;
        if (!*(folders += length)) return 0;
    }
}

/* A pattern has `*` for any text and `?` for any character, and ends at a space. */
static int matches(const char *pattern, const char *name) {
    if (*pattern == '*') return matches(pattern + 1, name) || (*name && matches(pattern, name + 1));
    if (!*pattern || *pattern == ' ') return !*name;
    return *name && (*pattern == '?' || *pattern == *name) && matches(pattern + 1, name + 1);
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

static int may_be_step(const char *path, char *const *words) {
    if (is_among(build.fields[TOOLS], path)) return 1;
    if (!is_among(build.fields[INTERPRETERS], path)) return 0;
    /* The script is the first word that is no option, or the second if the first is an option's value. */
    for (words++; *words && strcmp(*words, "-c") != 0; words++) {
        if (**words == '-') continue;
        if (is_among(build.fields[TOOLS], *words)) return 1;
        if (*words[-1] != '-') break;
    }
    return 0;
}

static size_t count_of(char *const *list) {
    size_t count = 0;
    while (list && list[count]) count++;
    return count;
}

static int may_use(enum field file, int how) { return syscall(SYS_faccessat, UNSEEN_HERE, build.fields[file], how) == 0; }

/* The variable for a program that this process starts, or becomes. It needs `strlen(build.shared) + 64` bytes. */
static char *write_build(char *text, int is_child) {
    char digits[16], *first = digits + sizeof digits - 1;
    *first = 0;
    for (pid_t rest = build.process; rest > 0; rest /= 10) *--first = '0' + rest % 10;
    strcpy(stpcpy(stpcpy(text, BUILD), is_child && !is_inside_step() ? first : build.fields[PARENT]), build.shared);
    return text;
}

/* Carries the call out with the build's variable, and with our library after the user's own if `preloads`. */
static int carry_out_in_build(struct start call, int preloads) {
    const char *theirs = value_of(call.variables, PRELOAD);
    char preload[(theirs ? strlen(theirs) : 0) + strlen(build.fields[LIBRARY]) + sizeof PRELOAD + 1];
    char *end = stpcpy(preload, PRELOAD), shared[strlen(build.shared) + 64];
    strcpy(theirs ? stpcpy(stpcpy(end, theirs), ":") : end, build.fields[LIBRARY]);

    char *variables[count_of(call.variables) + 3], **next = variables;
    for (char *const *at = call.variables; at && *at; at++)
        *next++ = preloads && *at + strlen(PRELOAD) == theirs ? preload : *at;
    if (preloads && !theirs) *next++ = preload;
    *next++ = write_build(shared, call.is_spawn || getpid() != build.process);
    *next = NULL;
    call.variables = variables;
    return carry_out(&call);
}

static int put_in_front(struct start call, char *path) {
    size_t count = count_of(call.words);
    char *words[count + 4];
    words[0] = "autocache", words[1] = "--found", words[2] = path;
    memcpy(words + 3, call.words, (count + 1) * sizeof *words);
    call.file = build.fields[PROGRAM], call.words = words, call.searches_path = 0;
    return carry_out_in_build(call, 0);
}

static int start_program(struct start call) {
    char path[PATH_MAX], located[PATH_MAX];
    size_t count = count_of(call.words);
    find_real_calls();
    if (!build.shared || !count || count + count_of(call.variables) > MOST_WORDS || value_of(call.variables, BUILD) ||
        !find_program(&call, path, located))
        return carry_out(&call);
    if (strcmp(name_of(path), "autocache") == 0) return carry_out_in_build(call, 0);

    enum kind kind = kind_of(located, 0);
    if (kind == NOT_A_PROGRAM) return carry_out(&call);
    if (may_be_step(path, call.words) && syscall(SYS_faccessat, UNSEEN_HERE, located, X_OK) == 0 && may_use(PROGRAM, X_OK) &&
        put_in_front(call, path) == 0)
        return 0;
    if (kind == CLOSED && !is_inside_step()) log_closed_program(path);
    /* The library is out of reach after a change of user or of root. */
    return kind == OPEN && may_use(LIBRARY, R_OK) ? carry_out_in_build(call, 1) : carry_out(&call);
}

static int become(const char *file, char *const words[], char *const variables[], int searches_path) {
    return start_program((struct start){.file = file, .words = words, .variables = variables, .searches_path = searches_path});
}

EXPORT int execve(const char *file, char *const words[], char *const variables[]) { return become(file, words, variables, 0); }
EXPORT int execvpe(const char *file, char *const words[], char *const variables[]) { return become(file, words, variables, 1); }
EXPORT int execv(const char *file, char *const words[]) { return become(file, words, environ, 0); }
EXPORT int execvp(const char *file, char *const words[]) { return become(file, words, environ, 1); }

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

#define SPAWN(name, searches_path)                                                                                         \
    EXPORT int name(pid_t *child, const char *file, const posix_spawn_file_actions_t *actions,                             \
                    const posix_spawnattr_t *attributes, char *const words[], char *const variables[]) {                   \
        return start_program((struct start){file, words, variables, searches_path, 1, child, actions, attributes});        \
    }
SPAWN(posix_spawn, 0)
SPAWN(posix_spawnp, 1)

static void write_quoted(FILE *script, const char *before, const char *text) {
    fprintf(script, "%s'", before);
    for (; *text; text++) *text == '\'' ? fputs("'\\''", script) : fputc(*text, script);
    fputc('\'', script);
}

/* The C library starts the shell of `system` and `popen` without calling us. This is a command that makes that shell start
 * again inside the build. It is null if there can be none, and the caller frees it. */
static char *in_build(const char *command) {
    char *text = NULL;
    size_t size;
    find_real_calls();
    if (!build.shared || !command || strlen(command) > LONGEST_COMMAND || kind_of("/bin/sh", 0) != OPEN || !may_use(LIBRARY, R_OK))
        return NULL;
    FILE *script = open_memstream(&text, &size);
    if (!script) return NULL;
    char shared[strlen(build.shared) + 64];
    write_quoted(script, "export ", write_build(shared, 1));
    write_quoted(script, " " PRELOAD "\"${LD_PRELOAD+$LD_PRELOAD:}\"", build.fields[LIBRARY]);
    write_quoted(script, "; exec /bin/sh -c ", command);
    fputs(" sh", script);
    return fclose(script) == 0 ? text : NULL;
}

EXPORT int system(const char *command) {
    char *longer = in_build(command);
    int status = real.system(longer ? longer : command);
    free(longer);
    return status;
}

EXPORT FILE *popen(const char *command, const char *mode) {
    char *longer = in_build(command);
    FILE *stream = real.popen(longer ? longer : command, mode);
    free(longer);
    return stream;
}
