#include "fractal.h"

#include <stdio.h>

#include "util.h"

static const char SHADES[] = "     ....:::::-----=====+++++@";
enum { DEPTH = sizeof SHADES - 2 };

// How many rounds the point takes to escape.
static int escape(double re, double im) {
    double x = 0, y = 0;
    int round = 0;
    for (; round < DEPTH && x * x + y * y <= 4; round++) {
        double next = x * x - y * y + re;
        y = 2 * x * y + im;
        x = next;
    }
    return round;
}

void draw_fractal(int rows) {
    for (int row = 0; row < rows; row++) {
        for (int column = 0; column < WIDTH; column++) {
            double re = scale(column, WIDTH, -2.1, 0.7);
            double im = scale(row, rows, -1.1, 1.1);
            putchar(SHADES[escape(re, im)]);
        }
        putchar('\n');
    }
}
