/* The library's own system calls. They pass no function that this or another library replaces. */

#pragma once

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A first argument with which a call is not shown to the tracer. */
#define UNSEEN(argument) ((long)UNSEEN_MARK << 32 | (unsigned)(argument))
#define UNSEEN_HERE UNSEEN(AT_FDCWD)

/* Returns the call's result, or its error number negated. It leaves `errno` alone. */
static inline long call_kernel(long number, long a, long b, long c, long d, long e, long f) {
#ifdef __x86_64__
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    /* A mark that stayed in its register would hide a later call that has no arguments. */
    __asm__ volatile("syscall; xor %%edi, %%edi"
                     : "+a"(number), "+D"(a)
                     : "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory", "cc");
    return number;
#else
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c;
    register long x3 __asm__("x3") = d, x4 __asm__("x4") = e, x5 __asm__("x5") = f;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
    return x0;
#endif
}

#define WITH_SIX(number, a, b, c, d, e, f, ...) \
    call_kernel(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
#define KERNEL(...) WITH_SIX(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)

/* The same, with the C library's way of failing. */
static inline long call_directly(long number, const long *a) {
    long result = KERNEL(number, a[0], a[1], a[2], a[3], a[4], a[5]);
    return result < 0 && result > -4096 ? (errno = -result, -1) : result;
}

static inline int open_unseen(const char *path, int flags) {
    return KERNEL(SYS_openat, UNSEEN_HERE, path, flags | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

/* Maps `size` bytes of `file`, or new memory if `file` is negative. It returns null on failure. */
static inline void *map(int file, size_t size) {
    long address = KERNEL(SYS_mmap, 0, size, PROT_READ | PROT_WRITE, file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, file, 0);
    return address < 0 ? NULL : (void *)address;
}
