#pragma once

// The width of the output, in characters.
#define WIDTH 44

// Prints a heading that fills one line.
void print_title(const char *title);

// Maps the steps 0 to count - 1 onto the range from low to high.
double scale(int step, int count, double low, double high);
