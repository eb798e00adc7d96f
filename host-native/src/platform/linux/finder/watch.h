/* Inside a link or a Rust step, tells the tracer what a process reads without a system call. `core/src/trace/reads.rs` takes
 * the notices. Each is a letter, then `+` if the caller was loaded after the program started or `-` if not, then a name. */

#include <link.h>
#include <stdint.h>
#include <sys/auxv.h>
#include <sys/time.h>

/* The `faccessat` that carries a notice. `tracer/calls.rs` has the same numbers. */
#define NO_FOLDER (-0xcac4e)
#define NOTICE 0x0ac10001

#define MOST_CODE_SEGMENTS 128
#define REMEMBERED_NOTICES 256

static struct {
    int has_started, is_on;
    /* The code that was there when the program started. */
    int segments;
    struct {
        uintptr_t start, size;
    } code[MOST_CODE_SEGMENTS];
    /* Hashes of the notices that were sent. One that is overwritten is only sent again. */
    uint64_t sent[REMEMBERED_NOTICES];
    __typeof__(clock_gettime) *clock_gettime;
    __typeof__(time) *time;
    __typeof__(getcwd) *getcwd;
    int (*gettimeofday)(struct timeval *, void *);
    ssize_t (*getrandom)(void *, size_t, unsigned);
} watch;

/* An allocator reads variables before anything else can run, so this calls nothing that allocates. */
static char *find_variable(const char *name) {
    size_t length = strlen(name);
    for (char **at = environ; length && at && *at; at++)
        if (strncmp(*at, name, length) == 0 && (*at)[length] == '=') return *at + length + 1;
    return NULL;
}

/* Other libraries' constructors run before ours. Until then the build's variable is still in the environment. */
static int is_watching(void) {
    if (watch.has_started) return watch.is_on;
    const char *value = find_variable("AUTO_CACHE_BUILD"), *last = value ? strrchr(value, *SEPARATOR) : NULL;
    return last && last[1];
}

static int was_loaded_later(const void *caller) {
    for (int at = 0; at < watch.segments; at++)
        if ((uintptr_t)caller - watch.code[at].start < watch.code[at].size) return 0;
    return watch.has_started;
}

static void tell(char what, const void *caller, const char *name) {
    if (!is_watching()) return;
    size_t length = strnlen(name, PATH_MAX) + 2;
    char notice[length];
    notice[0] = what, notice[1] = was_loaded_later(caller) ? '+' : '-';
    memcpy(notice + 2, name, length - 2);
    /* FNV-1a. */
    uint64_t hash = 0xcbf29ce484222325;
    for (size_t at = 0; at < length; at++) hash = (hash ^ (unsigned char)notice[at]) * 0x100000001b3;
    uint64_t *slot = &watch.sent[hash % REMEMBERED_NOTICES];
    if (__atomic_load_n(slot, __ATOMIC_RELAXED) == hash) return;
    int error = errno;
    while (syscall(SYS_faccessat, NO_FOLDER, notice, NOTICE, length) < 0 && errno == EINTR) {}
    __atomic_store_n(slot, hash, __ATOMIC_RELAXED);
    errno = error;
}

static int add_code(struct dl_phdr_info *object, size_t size, void *unused) {
    (void)size, (void)unused;
    for (int at = 0; at < object->dlpi_phnum && watch.segments < MOST_CODE_SEGMENTS; at++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[at];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X)) continue;
        watch.code[watch.segments].start = object->dlpi_addr + segment->p_vaddr;
        watch.code[watch.segments++].size = segment->p_memsz;
    }
    return 0;
}

static void start_watching(void) {
    watch.is_on = build.shared && *build.fields[WATCHED];
    if (watch.is_on) dl_iterate_phdr(add_code, NULL);
    watch.has_started = 1;
    tell('L', NULL, "");
}

#define CALLER __builtin_return_address(0)
/* The C library's own function. It is null before our constructor has run, when looking it up may not be safe. */
#define NEXT(name) (watch.name ? watch.name : watch.has_started ? (watch.name = dlsym(RTLD_NEXT, #name)) : NULL)

EXPORT char *getenv(const char *name) {
    tell('V', CALLER, name);
    return find_variable(name);
}

EXPORT char *secure_getenv(const char *name) {
    tell('V', CALLER, name);
    return getauxval(AT_SECURE) ? NULL : find_variable(name);
}

EXPORT char *getcwd(char *buffer, size_t size) {
    tell('F', CALLER, "");
    if (!watch.getcwd) watch.getcwd = dlsym(RTLD_NEXT, "getcwd");
    return watch.getcwd(buffer, size);
}

EXPORT int clock_gettime(clockid_t clock, struct timespec *time) {
    if (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE || clock == CLOCK_TAI) tell('C', CALLER, "");
    return NEXT(clock_gettime) ? watch.clock_gettime(clock, time) : syscall(SYS_clock_gettime, clock, time);
}

EXPORT int gettimeofday(struct timeval *restrict time, void *restrict zone) {
    tell('C', CALLER, "");
    return NEXT(gettimeofday) ? watch.gettimeofday(time, zone) : syscall(SYS_gettimeofday, time, zone);
}

EXPORT time_t time(time_t *result) {
    tell('C', CALLER, "");
    time_t seconds = NEXT(time) ? watch.time(NULL) : now() / 1000000;
    return result ? (*result = seconds) : seconds;
}

/* Rust's hash tables ask for their seeds with flags, and a program that wants random numbers has none. */
EXPORT ssize_t getrandom(void *buffer, size_t size, unsigned flags) {
    if (size && !flags) tell('R', CALLER, "");
    return NEXT(getrandom) ? watch.getrandom(buffer, size, flags) : syscall(SYS_getrandom, buffer, size, flags);
}
