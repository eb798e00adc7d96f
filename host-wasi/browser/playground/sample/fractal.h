#pragma once

// Draws the Mandelbrot set in so many lines of text.
void draw_fractal(int rows);
