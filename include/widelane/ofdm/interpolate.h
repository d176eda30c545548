// Interpolation across carriers.
#pragma once

#include "widelane/portable.h"

namespace widelane::ofdm {

// For each of `blocks`, out[c] is the sum over t of pilots[t] weights[t, c]. From one block to the
// next, `pilots` moves on by `step` and `out` by `columns`.
void weigh_pilots(const Complex64* pilots, int step, const Complex64* weights, int taps,
                  int columns, int blocks, Complex64* out);

}  // namespace widelane::ofdm
