// Tuning and resampling at any ratio, with a table of filter phases.
#pragma once

#include "widelane/portable.h"

namespace widelane::dsp {

// One call's work. python/widelane/dsp/resample.py builds it, field for field.
//
// Input n first becomes (re - dc_re) gain_re + j (im - dc_im) gain_im, and is then turned by n
// times `cycles`. Output i of row r is the filtered signal at input position
// start + (r period + i) step.
struct Resampling {
  double start;            // in input samples
  double step;             // input samples for each output
  double cycles;           // of the mixer, for each input sample
  float dc_re, dc_im;      // subtracted first
  float gain_re, gain_im;  // of I and of Q; opposite signs conjugate
  int width;               // outputs in a row, a multiple of 4
  int period;              // outputs from the start of one row to the start of the next
  int taps;                // of each phase, a multiple of 8
  // Phase p of the table is for a position p / phases past the input under tap taps / 2 - 1.
  int phases;
};

}  // namespace widelane::dsp

#ifndef __CUDACC__
#include "widelane/rows.h"

namespace widelane::dsp {

// Fills `rows` rows of `out` from the first row of `samples`. The table has phases + 1 rows, with
// each tap twice over: once for I and once for Q.
void resample(const Rows& samples, const Resampling& plan, const float* table, Complex64* out,
              int rows, int threads);

}  // namespace widelane::dsp
#endif
