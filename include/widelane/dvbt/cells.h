// From spectra to soft bits: the channel's interpolation, equalising and demapping.
#pragma once

#include "widelane/portable.h"

namespace widelane::dvbt {

constexpr int kSpan = 24;     // pilots under the frequency filter
constexpr int kJobRows = 64;  // a job takes every fourth of this many rows
constexpr float kTpsMark = 1e9f;
constexpr float kLeastPower = 1e-20f;

// Each axis of the constellation is at +-(alpha + 2 i) units, for i below `levels`.
//
// A grid row is the channel at every third carrier: `grid_width` real parts, then the imaginary.
// `filter` has kSpan taps for each carrier under kSpan pilots. `known` is, for each pilot phase and
// carrier, 0 for data, kTpsMark, or the pilot in units. A soft bit is its max-log distance in
// units, times the carrier's gain and the channel's power. Rows of carriers are padded to `padded`.
struct Demapping {
  int rows, carriers, padded, grid_width, phase, levels;
  float alpha, unit;
};

WIDELANE_SHARED int first_pilot(int carrier, int carriers) {
  const int first = carrier / 3 - (kSpan / 2 - 1), last = carriers / 3 + 1 - kSpan;
  return first < 0 ? 0 : first > last ? last : first;
}

WIDELANE_SHARED Complex64 channel_at(const Demapping& plan, const float* grid,
                                     const Complex64* filter, int carrier) {
  const int first = first_pilot(carrier, plan.carriers);
  const Complex64* taps = filter + (carrier - 3 * first) * kSpan;
  Complex64 sum = {0, 0};
  for (int t = 0; t < kSpan; ++t) {
    const float re = grid[first + t], im = grid[plan.grid_width + first + t];
    sum = {sum.re + taps[t].re * re - taps[t].im * im, sum.im + taps[t].re * im + taps[t].im * re};
  }
  return sum;
}

WIDELANE_SHARED int data_cells(int carriers) { return carriers / 1704 * 1512; }
WIDELANE_SHARED int bits_per_cell(int levels) { return levels == 4 ? 6 : 2 * levels; }

#ifndef __CUDACC__
// One grid row, from four rows of `pilots` and their weights for each of the four pilot phases.
void interpolate(const Complex64* pilots, int width, const int* sources, const Complex64* weights,
                 float* grid);

// Job j takes rows from j / 4 * kJobRows + j % 4 on. `order` is [pilot phase, coded bit]: the
// place in [bit of the cell, padded carrier] from which each of a row's `soft` bits comes.
// `sums` is [job, (error power, channel power), carrier], and `cells` row 0, equalised, in units.
void demap(const Demapping& plan, int job, const Complex64* spectra, const float* grid,
           const Complex64* filter, const float* known, const float* gains,
           const unsigned short* order, signed char* soft, float* sums, Complex64* cells);

// What is left of one row's `cells` once each one's pilot or nearest constellation point, as the
// channel passes it, is taken away. `grid` and `known` are that row's. The result is weighed by
// `trust`, and `errors` has room for `padded` values.
void misfit(const Demapping& plan, const Complex64* cells, const float* grid,
            const Complex64* filter, const float* known, const float* trust, Complex64* errors);
#endif

}  // namespace widelane::dvbt
