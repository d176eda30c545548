// The space-time filter and pulse blanker in front of the correlators: the arithmetic that both
// back ends share. docs/architecture.md derives the filter.
//
// A Team works on one block. It has each(rows, columns, body), which ends with a barrier, and
// sum(count, term).
#pragma once

#include "widelane/array/solve.h"
#include "widelane/gnss/channel.h"

#ifndef __CUDACC__
#include "widelane/rows.h"
#endif

namespace widelane::gnss {

constexpr int kSegment = 32;      // samples that are blanked together
constexpr int kSnapshots = 1024;  // from one block, at most
constexpr int kMaxTaps = 15, kMaxDimensions = 128;

// Dimension i * taps + k is element i, taps - 1 - k samples ago.
struct FilterSetup {
  double half_spacing;          // early to prompt, in samples
  double delays[kMaxElements];  // of each channel, in samples
  int elements, taps;
  int box;  // samples in a chip
  int blanking;
};

// A block's statistics: the sum of x x^H over its snapshots, then {snapshots, damaged values} and
// {blanked samples, 1 unless the block is silent}.
WIDELANE_SHARED int filter_statistics_size(int dimensions) { return dimensions * dimensions + 2; }

WIDELANE_SHARED int filter_work_size(int elements, int dimensions) {
  return dimensions * dimensions + (dimensions + elements) * (dimensions + elements) +
         2 * dimensions + elements;
}

WIDELANE_SHARED int segment_count(int length) { return (length + kSegment - 1) / kSegment; }

WIDELANE_SHARED int snapshot_stride(const FilterSetup& setup, int length) {
  const int spread = (length + kSnapshots - 1) / kSnapshots;
  return spread > setup.box ? spread : setup.box;
}

WIDELANE_SHARED bool snapshot_is_kept(const FilterSetup& setup, const unsigned char* kept,
                                      int first, int length) {
  const int last = first + setup.box + setup.taps - 2;
  return last < length && kept[first / kSegment] && kept[last / kSegment];
}

// Blanks the segments that stand 6 dB over the block's quiet level, and their neighbours. Returns
// the number of samples kept, which is zero for a silent block.
template <class Team>
WIDELANE_SHARED int choose_segments(Team team, bool blanking, const float* power, int length,
                                    unsigned char* kept) {
  const int count = segment_count(length);
  double level = team.sum(count, [&](int s) { return power[s]; }) / count;
  const bool silent = !(level > 0);
  for (int pass = 0; pass < 3 && blanking && !silent; ++pass) {
    const auto quiet = [&](int s) { return power[s] > 0 && power[s] <= 2 * level; };
    const double total = team.sum(count, [&](int s) { return quiet(s) ? power[s] : 0; });
    level = total > 0 ? total / team.sum(count, quiet) : 2 * level;
  }
  team.each(1, count, [&](int, int s) {
    const double near = greater(power[s > 0 ? s - 1 : s], power[s + 1 < count ? s + 1 : s]);
    kept[s] = !silent && !(blanking && greater(power[s], near) > 4 * level);
  });
  return int(
      team.sum(count, [&](int s) { return kept[s] * lesser(kSegment, length - s * kSegment); }));
}

// Solves [A | B] in place for a positive semidefinite A of n rows, leaving A^-1 B in B's place. As
// in array::invert, a dimension that the others predict is left out. `own` is n values of scratch.
template <class Team>
WIDELANE_SHARED void eliminate(Team team, Complex128* m, int n, int columns, Complex128* own) {
  team.each(1, n, [&](int, int k) { own[k] = m[k * columns + k]; });
  const auto scale_of = [&](int k) {
    const double pivot = m[k * columns + k].re;
    return own[k].re > 0 && pivot > array::kDependent * own[k].re ? 1 / pivot : 0;
  };
  for (int k = 0; k < n; ++k) {
    const double scale = scale_of(k);
    team.each(n, columns - k - 1, [&](int i, int j) {
      Complex128* row = m + i * columns + k;
      if (i != k) row[1 + j] = row[1 + j] - row[0] * scale * m[k * columns + k + 1 + j];
    });
  }
  team.each(n, columns - n,
            [&](int i, int j) { m[i * columns + n + j] = m[i * columns + n + j] * scale_of(i); });
}

// The filter [output][dimension] from the last kWindowBlocks statistics. Output i passes element
// i's prompt unchanged and no other element's, at the least power after despreading.
template <class Team>
WIDELANE_SHARED void solve_filter(Team team, const FilterSetup& setup, const Complex128* newest,
                                  Complex128* work, Complex64* filter) {
  // White noise added at this share of the true noise keeps the filter from gaining where a narrow
  // front end has left neither noise nor signal.
  constexpr double kLoading = 0.25;
  // The cost of any response at early less late, against the noise. It is finite so that a wrong
  // channel delay cannot spoil a null.
  constexpr double kSlopeCost = 300;
  const int n = setup.elements, taps = setup.taps, dims = n * taps, columns = dims + n;
  Complex128 *window = work, *m = window + dims * dims, *small = m + dims * columns;
  Complex128 *own = small + n * columns, *shape = own + dims, *noise = shape + dims;
  const auto triangle = [&](double lag) { return greater(1 - fabs(lag) / setup.box, 0); };
  team.each(1, dims, [&](int, int i) {
    const double lag = i % taps - (taps - 1) / 2 - setup.delays[i / taps];
    const double slope = triangle(lag - setup.half_spacing) - triangle(lag + setup.half_spacing);
    shape[i] = {triangle(lag), slope};
  });
  team.each(dims, dims, [&](int i, int j) {
    Complex128 sum{0, 0};
    for (int b = 0; b < kWindowBlocks; ++b) {
      sum = sum + newest[i * dims + j - b * filter_statistics_size(dims)];
    }
    window[i * dims + j] = m[i * columns + j] = sum;
  });

  // An element's noise is what remains around a tone at the carrier when the jammers are nulled.
  team.each(dims, n, [&](int i, int e) { m[i * columns + dims + e] = {1.0 * (i / taps == e), 0}; });
  eliminate(team, m, dims, columns, own);
  team.each(1, n, [&](int, int e) {
    double gain = 0;
    for (int k = 0; k < taps; ++k) gain += m[(e * taps + k) * columns + dims + e].re;
    noise[e] = {gain > 0 ? (1 + 0.5 * (taps - 1) / setup.box) / gain : 0, 0};
  });

  team.each(dims, columns, [&](int i, int j) {
    const int e = i / taps;
    Complex128 value{0, 0};
    if (j >= dims) {
      value.re = j - dims == e ? shape[i].re : 0;
    } else if (noise[e].re > 0 && noise[j / taps].re > 0) {
      const double extra = kLoading * triangle(i - j) + kSlopeCost * shape[i].im * shape[j].im;
      value = window[i * dims + j] + noise[e] * (j / taps == e ? extra : 0);
    }
    m[i * columns + j] = value;
  });
  eliminate(team, m, dims, columns, own);  // R^-1 C

  team.each(n, columns, [&](int e, int j) {
    Complex128 value{0, 0};
    if (j >= n) value = conj(m[(j - n) * columns + dims + e]);
    for (int i = e * taps; j < n && i < (e + 1) * taps; ++i) {
      value = value + m[i * columns + dims + j] * shape[i].re;
    }
    small[e * columns + j] = value;
  });
  eliminate(team, small, n, columns, own);  // (C^H R^-1 C)^-1 C^H R^-1
  team.each(n, dims,
            [&](int e, int j) { filter[e * dims + j] = narrow(small[e * columns + n + j]); });
}

#ifndef __CUDACC__
// Everything is owned by the caller.
struct FilterJob {
  FilterSetup setup;
  int length, blocks, threads;
  Complex64* history;      // [element][kMaxTaps]: the samples before these, updated
  Complex128* statistics;  // [kWindowBlocks - 1 + blocks][filter_statistics_size], history first
  Complex64* out;          // [element][pitch], with sc16 at a full scale of one
  size_t pitch;
};

void filter_blocks(const Rows& rows, const FilterJob& job);
#endif

}  // namespace widelane::gnss
