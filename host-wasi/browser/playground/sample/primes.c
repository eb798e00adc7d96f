#include "primes.h"

#include <stdbool.h>
#include <stdlib.h>

int count_primes(int limit) {
    bool *crossed_out = calloc(limit, sizeof(bool));
    if (!crossed_out) return -1;

    int count = 0;
    for (int n = 2; n < limit; n++) {
        if (crossed_out[n]) continue;
        count++;
        for (long long m = (long long)n * n; m < limit; m += n) {
            crossed_out[m] = true;
        }
    }
    free(crossed_out);
    return count;
}
