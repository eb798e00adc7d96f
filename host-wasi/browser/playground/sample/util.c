#include "util.h"

#include <stdio.h>

void print_title(const char *title) {
    for (int used = printf("== %s ", title); used < WIDTH; used++) {
        putchar('=');
    }
    putchar('\n');
}

double scale(int step, int count, double low, double high) {
    return low + (high - low) * step / (count - 1);
}
