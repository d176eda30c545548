// The acquisition's loops on the CPU.
#pragma once

#include "widelane/rows.h"

namespace widelane::gnss {

// out[r][k] = spectra[r][k] code[k]
void multiply_rows(const Complex64* spectra, const Complex64* code, size_t rows, size_t length,
                   Complex64* out);

// sums[k] += sum over r of |values[r][k]|^2
void add_power(const Complex64* values, size_t rows, size_t length, float* sums);

// The carrier's turn in cycles a period, and each period's data sign, that best explain `prompts`.
double fit_carrier(const Complex128* prompts, int periods, int periods_per_bit, double* signs);

}  // namespace widelane::gnss
