// Tuning and resampling at any ratio, with a table of filter phases.
#pragma once

#include "widelane/portable.h"

namespace widelane::dsp {

// Output i of row r lies at input position start + (r period + i) step. Before it is filtered,
// input n becomes (re - dc.re) gain.re + j (im - dc.im) gain.im, turned by n times `cycles`.
// Phase p of the table is for a position p / phases past the input under tap taps / 2 - 1.
struct Resampling {
  double start, step, cycles;
  float dc_re, dc_im, gain_re, gain_im;
  int width, period, taps, phases;
};

}  // namespace widelane::dsp

#ifndef __CUDACC__
#include "widelane/rows.h"

namespace widelane::dsp {

// The table has phases + 1 rows of a multiple of 8 taps, each tap twice over.
void resample(const Rows& samples, const Resampling& plan, const float* table, Complex64* out,
              int rows, int threads);

}  // namespace widelane::dsp
#endif
