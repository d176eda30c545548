// The steps either side of an FFT on the CPU: guards, windows, derotation, shifts and carriers.
#pragma once

#include <cstddef>

#include "widelane/portable.h"

namespace widelane::ofdm {

struct Run {
  Int64 from, to, length;
};

// Copies the runs of one row. With `weights`, in[i] is first multiplied by weights[i] and by a turn
// of `cycles`.
void move_runs(const Complex64* in, Complex64* out, const Run* runs, size_t count,
               const Complex64* weights, double cycles);

}  // namespace widelane::ofdm
