// The steps either side of an FFT on the CPU: guards, windows, derotation, shifts and carriers.
#pragma once

#include <cstddef>

#include "widelane/portable.h"

namespace widelane::ofdm {

// `length` neighbouring values, which start at index `from` of the input and `to` of the output.
struct Run {
  Int64 from, to, length;
};

// Copies the `count` runs of one row. Unless `weights` is null, in[i] is first multiplied by
// weights[i] and by exp(2 pi j cycles).
void move_runs(const Complex64* in, Complex64* out, const Run* runs, size_t count,
               const Complex64* weights, double cycles);

}  // namespace widelane::ofdm
