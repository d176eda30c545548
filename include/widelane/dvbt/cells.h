// From spectra to soft bits: the channel's interpolation, equalising and demapping.
//
// A row is one symbol. Cells are equalised into the constellation's units, in which each axis has
// its levels at +-(alpha + 2 i), for i below `levels`.
#pragma once

#include "widelane/dvbt/carriers.h"
#include "widelane/portable.h"

namespace widelane::dvbt {

constexpr int kTimeTaps = 4;     // pilots under the cubic filter in time
constexpr int kFilterTaps = 24;  // pilots under the Wiener filter in frequency
// The filter has a row of taps for each carrier from its first pilot to its last.
constexpr int kFilterRows = kPilotSpacing * (kFilterTaps - 1) + 1;
// Four jobs share this many rows. Each takes every fourth, which all have one pilot phase.
constexpr int kJobRows = 64;
constexpr float kTpsMark = 1e9f;       // stands for a TPS cell in a table of known cells
constexpr float kLeastPower = 1e-20f;  // keeps a null in the channel from dividing by zero
constexpr float kLargestSoftBit = 127;

struct Demapping {
  int rows, carriers;
  int padded;  // `carriers`, rounded up to whole vectors
  // A grid row is the channel on every third carrier: this many real parts, then the imaginary.
  int grid_width;
  int phase;  // the pilot phase of row 0
  int hierarchical;
  int levels;
  float alpha;
  float unit;  // over the cells' RMS
};

// The first of the grid's pilots that the filter reads for a carrier. The taps are centred on the
// carrier, except near the band's edges.
WIDELANE_SHARED int first_pilot(int carrier, int carriers) {
  const int centred = carrier / kPilotSpacing - (kFilterTaps / 2 - 1);
  const int last = carriers / kPilotSpacing + 1 - kFilterTaps;
  if (centred < 0) return 0;
  return centred > last ? last : centred;
}

// The channel on one carrier, from one row of the grid.
WIDELANE_SHARED Complex64 channel_at(const Demapping& plan, const float* grid,
                                     const Complex64* filter, int carrier) {
  const int first = first_pilot(carrier, plan.carriers);
  const Complex64* taps = filter + (carrier - kPilotSpacing * first) * kFilterTaps;
  Complex64 sum = {0, 0};
  for (int t = 0; t < kFilterTaps; ++t) {
    const float re = grid[first + t], im = grid[plan.grid_width + first + t];
    sum = {sum.re + taps[t].re * re - taps[t].im * im, sum.im + taps[t].re * im + taps[t].im * re};
  }
  return sum;
}

WIDELANE_SHARED int bits_per_cell(int levels) { return levels == 4 ? 6 : 2 * levels; }

WIDELANE_SHARED int first_row_of_job(int job) {
  return job / kPilotPhases * kJobRows + job % kPilotPhases;
}

#ifndef __CUDACC__
// Writes one row of the grid. `pilots` has rows of `width` values. `sources` and `weights` are
// [pilot phase, tap]: which of those rows to add up, and their factors.
void interpolate(const Complex64* pilots, int width, const int* sources, const Complex64* weights,
                 float* grid);

// What demap() reads and writes. The GPU's kernels take arrays of the same names.
struct DemapArrays {
  const Complex64* spectra;  // [row, carrier]
  const float* grid;         // [row, (real, imaginary), grid_width]
  const Complex64* filter;   // [kFilterRows, kFilterTaps]
  // [pilot phase, padded carrier]: 0 for data, kTpsMark, or the pilot in units.
  const float* known;
  // [padded carrier]. A soft bit is its max-log distance, times this and the channel's power.
  const float* gains;
  // [pilot phase, word]: the carrier of each. The GPU's is Frame.bit_order() instead.
  const unsigned short* order;
  signed char* soft;  // [row, coded bit]
  float* sums;        // [job, (error power, channel power), padded carrier]
  Complex64* cells;   // [padded carrier]: row 0, equalised
};

void demap(const Demapping& plan, int job, const DemapArrays& arrays);

// What is left of one row's `cells` once each one's pilot or nearest constellation point, as the
// channel passes it, is taken away. `grid` and `known` are that row's. The result is weighted by
// `reliability`, and `out` has room for `padded` values.
void residuals(const Demapping& plan, const Complex64* cells, const float* grid,
               const Complex64* filter, const float* known, const float* reliability,
               Complex64* out);
#endif

}  // namespace widelane::dvbt
