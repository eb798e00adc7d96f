/* Memory for a call that starts a program. The caller's stack may be small, and a child of `vfork` must not use `malloc`. */

#pragma once

#include <pthread.h>

#include "kernel.h"

#define REMEMBERED_LEFTOVERS 64

struct scratch {
    size_t size;
    char bytes[] __attribute__((aligned(16)));
};

/* A child of `vfork` shares its parent's memory, so what it holds when its `exec` succeeds stays mapped there. The same thread frees
 * that at its next call. Thread-local storage would be simpler, but it is taken from each thread's stack. */
static struct leftover {
    pthread_t thread;
    struct scratch *scratch;
} leftovers[REMEMBERED_LEFTOVERS];

static void free_scratch(struct scratch *scratch) { KERNEL(SYS_munmap, scratch, scratch->size); }

static void forget_leftover(struct leftover *leftover) {
    if (leftover) __atomic_store_n(&leftover->thread, 0, __ATOMIC_RELEASE);
}

/* It returns null if there is no memory. */
static struct scratch *new_scratch(size_t size) {
    for (struct leftover *one = leftovers; one < leftovers + REMEMBERED_LEFTOVERS; one++) {
        if (__atomic_load_n(&one->thread, __ATOMIC_ACQUIRE) != pthread_self()) continue;
        free_scratch(one->scratch);
        forget_leftover(one);
    }
    struct scratch *scratch = map(-1, sizeof *scratch + size);
    if (scratch) scratch->size = sizeof *scratch + size;
    return scratch;
}

/* Call it just before an `exec`, and `forget_leftover` if that returns. */
static struct leftover *remember_leftover(struct scratch *scratch) {
    for (struct leftover *one = leftovers; one < leftovers + REMEMBERED_LEFTOVERS; one++) {
        pthread_t none = 0;
        if (!__atomic_compare_exchange_n(&one->thread, &none, pthread_self(), 0, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED)) continue;
        one->scratch = scratch;
        return one;
    }
    return NULL;
}
