/* The functions with which a program asks for a variable, the clock, random numbers or its stack's limit. */

#pragma once

#include <sys/auxv.h>
#include <sys/resource.h>

#include "watch.h"

/* `GRND_INSECURE`, with which Rust's hash tables ask for their seeds. */
#define FOR_A_SEED 4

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
    find_real_functions();
    return real.getcwd(buffer, size);
}

EXPORT int clock_gettime(clockid_t clock, struct timespec *time) {
    tell(clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE || clock == CLOCK_TAI ? 'C' : 'T', CALLER, "");
    return real.clock_gettime ? real.clock_gettime(clock, time) : call_directly(SYS_clock_gettime, (long[6]){clock, (long)time});
}

EXPORT int gettimeofday(struct timeval *restrict time, void *restrict zone) {
    tell('C', CALLER, "");
    return real.gettimeofday ? real.gettimeofday(time, zone) : call_directly(SYS_gettimeofday, (long[6]){(long)time, (long)zone});
}

EXPORT time_t time(time_t *result) {
    tell('C', CALLER, "");
    if (real.time) return real.time(result);
    struct timespec time = {0};
    KERNEL(SYS_clock_gettime, CLOCK_REALTIME, &time);
    return result ? (*result = time.tv_sec) : time.tv_sec;
}

/* These read the clock inside the C library, where no other function here sees it. */
EXPORT int timespec_get(struct timespec *time, int base) {
    tell('C', CALLER, "");
    return base == TIME_UTC && clock_gettime(CLOCK_REALTIME, time) == 0 ? base : 0;
}

EXPORT clock_t clock(void) {
    tell('T', CALLER, "");
    find_real_functions();
    return real.clock();
}

EXPORT ssize_t getrandom(void *buffer, size_t size, unsigned flags) {
    if (size && flags != FOR_A_SEED) tell('R', CALLER, "");
    /* A recent C library would first ask the kernel for a seed of its own, which the tracer takes for a program's question. */
    if (real.getrandom && flags != FOR_A_SEED) return real.getrandom(buffer, size, flags);
    return call_directly(SYS_getrandom, (long[6]){(long)buffer, size, flags});
}

/* `std::random_device` asks the processor. Any other random number does as well, and needs no C++ library to be found. */
EXPORT unsigned _ZNSt13random_device9_M_getvalEv(void *device) {
    unsigned number = 0;
    (void)device;
    tell('R', CALLER, "");
    while (KERNEL(SYS_getrandom, &number, sizeof number, 0) == -EINTR) {}
    return number;
}

/* The tracer sees a question about any other limit. */
EXPORT int get_limit(int resource, struct rlimit *limit) __asm__("getrlimit");
EXPORT int get_limit(int resource, struct rlimit *limit) {
    if (resource == RLIMIT_STACK) tell('S', CALLER, "");
    return call_directly(SYS_prlimit64, (long[6]){0, resource, 0, (long)limit});
}
EXPORT int get_limit_64(int resource, struct rlimit *limit) __asm__("getrlimit64") __attribute__((alias("getrlimit")));

#ifdef __GLIBC__
/* An allocator calls this before the real function could be looked up, so it goes by glibc's other name for that. */
extern long __sysconf(int name);

EXPORT long sysconf(int name) {
    /* This one is worked out from the stack's limit. */
    if (name == _SC_ARG_MAX) tell('S', CALLER, "");
    return __sysconf(name);
}
#endif
