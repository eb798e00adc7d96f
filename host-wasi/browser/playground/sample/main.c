#include <stdio.h>

#include "fractal.h"
#include "primes.h"
#include "util.h"

// Things to try, with a build after each:
//   - Change LIMIT. The compiler loads, and compiles only this file.
//   - Reload the page. Every step is cached, and no compiler loads.
//   - Change WIDTH in util.h. Three files include it.
//   - Undo. The earlier results are still there.
#define LIMIT 100000

int main(void) {
    print_title("The Mandelbrot set");
    draw_fractal(13);

    print_title("Primes");
    printf("There are %d primes below %d.\n", count_primes(LIMIT), LIMIT);
    return 0;
}
