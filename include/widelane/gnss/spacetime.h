// The space-time filter and pulse blanker in front of the correlators: the arithmetic that both
// back ends share. docs/architecture.md derives the filter.
//
// A Team is the threads that work on one block: one on the CPU, and many on the GPU. It has
// each(rows, columns, body), which calls body(row, column) for all and ends with a barrier, and
// sum(count, term), which gives every thread the sum of term(index).
#pragma once

#include "widelane/array/solve.h"
#include "widelane/gnss/channel.h"

#ifndef __CUDACC__
#include "widelane/rows.h"
#endif

namespace widelane::gnss {

constexpr int kMaxBlockSamples = 102400;  // a millisecond at the highest sample rate
constexpr int kSegment = 32;  // samples that are blanked together: one for each lane of a warp
// A snapshot is the sum over one chip at every tap. A block gives at most this many, so a window
// has 32 for each of the most dimensions, which costs 0.14 dB, and with the usual 20 only 0.02 dB.
constexpr int kSnapshots = 512;
constexpr int kMaxTaps = 15;
constexpr int kMaxDimensions = 128;  // elements times taps

// The filter's input has a dimension for each tap of each element. Dimension e * taps + k is
// element e, taps - 1 - k samples ago.
struct FilterSetup {
  double half_spacing;          // early to prompt, in samples
  double delays[kMaxElements];  // of each channel, in samples
  int elements, taps;
  int chip_samples;  // to the nearest whole number
  int blanking;
};

// A block's statistics: the sum of x x^H over its snapshots x, then {snapshots, damaged values} and
// {blanked samples, 1 unless the block is silent}.
WIDELANE_SHARED int filter_statistics_size(int dimensions) { return dimensions * dimensions + 2; }

// Sets the counts at the end of a block's statistics. `kept` is as from choose_segments().
WIDELANE_SHARED void write_counts(Complex128* statistics, int dimensions, double snapshots,
                                  double damaged, int length, int kept) {
  Complex128* counts = statistics + dimensions * dimensions;
  counts[0] = {snapshots, damaged};
  counts[1] = kept > 0 ? Complex128{double(length - kept), 1} : Complex128{0, 0};
}

// The complex values of working memory that solve_filter() needs.
WIDELANE_SHARED int filter_work_size(int elements, int dimensions) {
  return dimensions * dimensions + (dimensions + elements) * (dimensions + elements) +
         2 * dimensions + elements;
}

WIDELANE_SHARED int segment_count(int length) { return (length + kSegment - 1) / kSegment; }

// The samples from one snapshot to the next: a chip, or more if there would be too many.
WIDELANE_SHARED int snapshot_stride(const FilterSetup& setup, int length) {
  const int spread = (length + kSnapshots - 1) / kSnapshots;
  return spread > setup.chip_samples ? spread : setup.chip_samples;
}

// Whether the snapshot that starts at sample `first` ends in the block, and is blanked at no end.
WIDELANE_SHARED bool snapshot_is_kept(const FilterSetup& setup, const unsigned char* kept,
                                      int first, int length) {
  const int last = first + setup.chip_samples + setup.taps - 2;
  return last < length && kept[first / kSegment] && kept[last / kSegment];
}

// A block's quiet level starts as its segments' mean power. Each pass replaces it by the mean of
// those that are at most 3 dB above it, which sheds the pulses.
constexpr int kQuietPasses = 3;
constexpr double kQuietRatio = 2;
// A pulse stands 6 dB over the quiet level, which noise summed over a segment never does.
constexpr double kPulseRatio = 4;

// Sets kept[segment] from power[segment]. Blanking drops the segments of a pulse, and their
// neighbours. Returns the number of samples kept, which is zero for a silent block.
template <class Team>
WIDELANE_SHARED int choose_segments(Team team, bool blanking, const float* power, int length,
                                    unsigned char* kept) {
  const int count = segment_count(length);
  double level = team.sum(count, [&](int s) { return power[s]; }) / count;
  const bool silent = !(level > 0);
  for (int pass = 0; pass < kQuietPasses && blanking && !silent; ++pass) {
    const auto is_quiet = [&](int s) { return power[s] > 0 && power[s] <= kQuietRatio * level; };
    const double total = team.sum(count, [&](int s) { return is_quiet(s) ? power[s] : 0; });
    // Segments of zeros can pull the mean so low that none is quiet. It is then raised.
    level = total > 0 ? total / team.sum(count, is_quiet) : kQuietRatio * level;
  }
  team.each(1, count, [&](int, int s) {
    const double beside = greater(power[s > 0 ? s - 1 : s], power[s + 1 < count ? s + 1 : s]);
    const bool is_near_pulse = greater(power[s], beside) > kPulseRatio * level;
    kept[s] = !silent && !(blanking && is_near_pulse);
  });
  const auto kept_samples = [&](int s) {
    return kept[s] ? lesser(kSegment, length - s * kSegment) : 0;
  };
  return int(team.sum(count, kept_samples));
}

// Gauss-Jordan elimination of m = [A | B], for a positive semidefinite A of n rows. It leaves
// A^-1 B in B's place. As in array::invert, a dimension that the others predict is left out.
// `diagonal` is n values of scratch.
template <class Team>
WIDELANE_SHARED void eliminate(Team team, Complex128* m, int n, int columns, Complex128* diagonal) {
  team.each(1, n, [&](int, int k) { diagonal[k] = m[k * columns + k]; });
  const auto over_pivot = [&](int k) {
    const double pivot = m[k * columns + k].re;
    const bool is_independent = diagonal[k].re > 0 && pivot > array::kDependent * diagonal[k].re;
    return is_independent ? 1 / pivot : 0;
  };
  for (int k = 0; k < n; ++k) {
    const double scale = over_pivot(k);
    // Only the columns after k are changed, so all threads read the same pivot and column k.
    team.each(n, columns - k - 1, [&](int i, int j) {
      Complex128* row = m + i * columns + k;
      if (i != k) row[1 + j] = row[1 + j] - row[0] * scale * m[k * columns + k + 1 + j];
    });
  }
  team.each(n, columns - n,
            [&](int i, int j) { m[i * columns + n + j] = m[i * columns + n + j] * over_pivot(i); });
}

// The correlation of a code with itself, `lag` samples apart.
WIDELANE_SHARED double code_correlation(const FilterSetup& setup, double lag) {
  return greater(1 - fabs(lag) / setup.chip_samples, 0);
}

// White noise added at this share of the true noise keeps the filter from gaining where a narrow
// front end has left neither noise nor signal.
constexpr double kFilterLoading = 0.25;
// The cost of any response at early less late, against the noise. It is finite so that a wrong
// channel delay cannot spoil a null.
constexpr double kSlopeCost = 300;

// The filter [output][dimension] from the last kWindowBlocks statistics. Output e passes element
// e's prompt unchanged and no other element's, at the least power after despreading. With R the
// snapshots' covariance, and column e of C the taps' response to a code on element e, that is
// (C^H R^-1 C)^-1 C^H R^-1.
template <class Team>
WIDELANE_SHARED void solve_filter(Team team, const FilterSetup& setup, const Complex128* newest,
                                  Complex128* work, Complex64* filter) {
  const int n = setup.elements, taps = setup.taps, dims = n * taps, columns = dims + n;
  Complex128* covariance = work;                 // [dims][dims]
  Complex128* large = covariance + dims * dims;  // [dims][columns], a system to eliminate
  Complex128* small = large + dims * columns;    // [n][columns], another
  Complex128* scratch = small + n * columns;     // [dims]
  Complex128* response = scratch + dims;         // [dims], as {prompt, early less late}
  Complex128* noise = response + dims;           // [n], all real

  team.each(1, dims, [&](int, int i) {
    const double lag = i % taps - (taps - 1) / 2 - setup.delays[i / taps];
    const double slope = code_correlation(setup, lag - setup.half_spacing) -
                         code_correlation(setup, lag + setup.half_spacing);
    response[i] = {code_correlation(setup, lag), slope};
  });
  team.each(dims, dims, [&](int i, int j) {
    Complex128 sum{0, 0};
    for (int b = 0; b < kWindowBlocks; ++b) {
      sum = sum + newest[i * dims + j - b * filter_statistics_size(dims)];
    }
    covariance[i * dims + j] = large[i * columns + j] = sum;
  });

  // First each element's noise. It is what remains around a tone at the carrier, which is the same
  // on all of that element's taps, when the jammers are nulled.
  team.each(dims, n,
            [&](int i, int e) { large[i * columns + dims + e] = {i / taps == e ? 1.0 : 0.0, 0}; });
  eliminate(team, large, dims, columns, scratch);
  team.each(1, n, [&](int, int e) {
    double gain = 0;
    for (int k = 0; k < taps; ++k) gain += large[(e * taps + k) * columns + dims + e].re;
    // The taps span more than one chip, and so average white noise down by about this much.
    const double averaging = 1 + 0.5 * (taps - 1) / setup.chip_samples;
    noise[e] = {gain > 0 ? averaging / gain : 0, 0};
  });

  // Then R^-1 C. R gains the loading and the slope's cost, and loses the elements with no noise.
  team.each(dims, columns, [&](int i, int j) {
    const int e = i / taps;
    Complex128 value{0, 0};
    if (j >= dims) {
      value.re = j - dims == e ? response[i].re : 0;
    } else if (noise[e].re > 0 && noise[j / taps].re > 0) {
      const double extra = kFilterLoading * code_correlation(setup, i - j) +
                           kSlopeCost * response[i].im * response[j].im;
      const bool is_same_element = j / taps == e;
      value = covariance[i * dims + j] + noise[e] * (is_same_element ? extra : 0);
    }
    large[i * columns + j] = value;
  });
  eliminate(team, large, dims, columns, scratch);

  // Last, the filter, from the system [C^H R^-1 C | C^H R^-1].
  team.each(n, columns, [&](int e, int j) {
    Complex128 value{0, 0};
    if (j >= n) {
      value = conj(large[(j - n) * columns + dims + e]);
    } else {
      for (int i = e * taps; i < (e + 1) * taps; ++i) {
        value = value + large[i * columns + dims + j] * response[i].re;
      }
    }
    small[e * columns + j] = value;
  });
  eliminate(team, small, n, columns, scratch);
  team.each(n, dims,
            [&](int e, int j) { filter[e * dims + j] = narrow(small[e * columns + n + j]); });
}

#ifndef __CUDACC__
// One call's consecutive blocks. The caller owns all the memory.
struct FilterJob {
  FilterSetup setup;
  int length;  // samples in a block
  int blocks, threads;
  Complex64* history;      // [element][kMaxTaps]: the samples before these, updated
  Complex128* statistics;  // [kWindowBlocks - 1 + blocks][filter_statistics_size], history first
  Complex64* out;          // [element][pitch], with sc16 at a full scale of one
  size_t pitch;
};

// Blanks and filters the blocks on the CPU. Threads do not change the result.
void filter_blocks(const Rows& rows, const FilterJob& job);
#endif

}  // namespace widelane::gnss
