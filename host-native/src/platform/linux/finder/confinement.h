/* Notices that the program installs a seccomp filter. From then on the library finds no steps, and is not passed on. */

#pragma once

#include <errno.h>
#include <linux/prctl.h>
#include <linux/seccomp.h>
#include <stdarg.h>

#include "build.h"
#include "kernel.h"
#include "real.h"

static void note_confinement(long number, const long *arguments) {
    int option = arguments[0];
    /* Without a filter's address, the call only asks what the kernel supports. */
    if (number == SYS_seccomp) build.is_confined |= option == SECCOMP_SET_MODE_STRICT ? !arguments[1] : option == SECCOMP_SET_MODE_FILTER && arguments[2];
    if (number == SYS_prctl && option == PR_SET_SECCOMP) build.is_confined |= arguments[1] == SECCOMP_MODE_STRICT || arguments[2];
    /* In a step the flag is set already, so nothing else shows that the program wants those that it starts to gain no privileges. */
    if (number == SYS_prctl && option == PR_SET_NO_NEW_PRIVS) build.is_confined |= build.shared && is_inside_step();
}

EXPORT long syscall(long number, ...) {
    va_list rest;
    long a[6];
    va_start(rest, number);
    for (int at = 0; at < 6; at++) a[at] = va_arg(rest, long);
    va_end(rest);
    if (number == SYS_seccomp || number == SYS_prctl) note_confinement(number, a);
    return real.syscall ? real.syscall(number, a[0], a[1], a[2], a[3], a[4], a[5]) : call_directly(number, a);
}

EXPORT int prctl(int option, ...) {
    va_list rest;
    long a[6] = {option};
    va_start(rest, option);
    for (int at = 1; at < 5; at++) a[at] = va_arg(rest, long);
    va_end(rest);
    note_confinement(SYS_prctl, a);
    return real.prctl ? real.prctl(option, a[1], a[2], a[3], a[4]) : call_directly(SYS_prctl, a);
}
