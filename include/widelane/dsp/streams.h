// Sample-by-sample operations on the CPU.
#pragma once

#include "widelane/rows.h"

namespace widelane::dsp {

// x[n] *= exp(j 2 pi (cycles + n step))
void mix(Complex64* x, size_t count, double cycles, double step);

// out[n] += gain * sum of taps[k] x[n + k]; x holds count + length - 1 samples.
void add_filtered(const Complex64* x, const float* taps, size_t length, Complex64 gain,
                  Complex64* out, size_t count);

// Fills `out` with circular Gaussian noise of power rms^2, determined by the keys.
void fill_noise(Complex64* out, size_t count, float rms, uint32_t first_key, uint32_t second_key);

// Rounds `count` values to integers from -limit to limit - 1.
void quantise(const float* in, size_t count, int limit, int16_t* out);

// out[row][k] is the row's integral from position k step to (k + 1) step, sample n covering n to
// n + 1. The rows hold at least count * step samples.
void integrate(const Rows& rows, double step, size_t count, Complex64* out, int threads);

}  // namespace widelane::dsp
