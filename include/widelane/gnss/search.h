// The acquisition's loops on the CPU: the steps on either side of its inverse FFT, and the fit of a
// found satellite's carrier.
#pragma once

#include "widelane/rows.h"

namespace widelane::gnss {

// out[r][k] = spectra[r][k] code[k]
void multiply_rows(const Complex64* spectra, const Complex64* code, size_t rows, size_t length,
                   Complex64* out);

// sums[k] += sum over r of |values[r][k]|^2
void add_power(const Complex64* values, size_t rows, size_t length, float* sums);

// Finds the carrier and the data bits that best explain one prompt for each of `periods`. Returns
// the carrier's frequency in cycles a period, and sets each period's sign to +1 or -1.
double fit_carrier(const Complex128* prompts, int periods, int periods_per_bit, double* signs);

}  // namespace widelane::gnss
