// The steps on either side of the acquisition's inverse FFT, on the CPU.
#pragma once

#include "widelane/rows.h"

namespace widelane::gnss {

// out[r][k] = spectra[r][k] code[k]
void multiply_rows(const Complex64* spectra, const Complex64* code, size_t rows, size_t length,
                   Complex64* out);

// sums[k] += sum over r of |values[r][k]|^2
void add_power(const Complex64* values, size_t rows, size_t length, float* sums);

}  // namespace widelane::gnss
