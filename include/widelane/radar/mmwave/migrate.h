// The steps of range migration between its Fourier transforms, on the CPU.
#pragma once

#include "widelane/radar/mmwave/stolt.h"

namespace widelane::radar {

// Writes the sweeps at one x as rows of `stride`: less the background, in rising order and the
// usual sign, and times gains[frequency] * x_weight * y_weights[y]. Returns false if one is not
// finite.
bool take_in(const Intake& intake, const Complex64* scan, const Complex64* background,
             const Complex64* gains, float x_weight, const float* y_weights, int x, Complex64* out,
             int stride);

// Resamples `count` rows of frequencies into rows of `bins` depth wavenumbers, each times
// weights[q - first_q]. `laterals` has a value for each row.
void migrate(const Stolt& stolt, const Complex64* rows, int stride, const double* laterals,
             int count, const float* pivots, const Complex64* weights, Complex64* out);

// For too few frequencies to interpolate, sums each row's waves at each of `bins` depths.
void focus(const Stolt& stolt, const Complex64* rows, int stride, const double* laterals, int count,
           Complex64* out);

}  // namespace widelane::radar
