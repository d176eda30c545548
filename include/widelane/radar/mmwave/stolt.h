// The arithmetic of range migration that both back ends share.
//
// Wavenumbers are two-way and in cycles per metre. A row is one pair of lateral wavenumbers, and
// `lateral` is the sum of their squares. Phases reach thousands of radians, so they take float64.
#pragma once

#include "widelane/portable.h"

namespace widelane::radar {

constexpr int kMostFrequencies = 6001;  // a row must fit in a GPU block's shared memory
constexpr int kLeastToInterpolate = 4;  // frequencies, for a cubic spline

// The axis along which every other line was recorded backwards, if any.
constexpr int kSerpentineX = 1, kSerpentineY = 2;

// How a scan [x, y, frequency] was recorded.
struct Intake {
  int x_points, y_points, frequencies;
  int conjugate, falling;  // the samples have the other sign of phase; the frequencies fall
  int serpentine;
  int background_is_scan;  // and not one sweep for all points

  // Where the sweep of a point starts in the scan.
  WIDELANE_SHARED Int64 sweep(int x, int y) const {
    const int own_x = serpentine == kSerpentineX && y % 2 ? x_points - 1 - x : x;
    const int own_y = serpentine == kSerpentineY && x % 2 ? y_points - 1 - y : y;
    return (Int64(own_x) * y_points + own_y) * frequencies;
  }

  // Where the background starts for the sweep that starts there.
  WIDELANE_SHARED Int64 background_for(Int64 sweep) const { return background_is_scan ? sweep : 0; }
};

// Stolt interpolation resamples a row from even frequencies onto even depth wavenumbers.
// Depth wavenumber number q is q * q_step. It lands in bin q mod bins, which samples depth exactly.
struct Stolt {
  double first, step;  // of the wavenumbers at the frequencies
  double q_step;
  double distance_m;                   // of the reference plane
  double first_depth_m, depth_step_m;  // for too few frequencies to interpolate
  int frequencies, bins;
  int first_q, last_q;  // what the table of weights covers
};

WIDELANE_SHARED double depth_wavenumber_squared(const Stolt& stolt, double lateral, int frequency) {
  const double k = stolt.first + frequency * stolt.step;
  return k * k - lateral;
}

// The turns that a wave goes through over a distance, less the whole ones, which float32 has no
// room for.
WIDELANE_SHARED float turns(double wavenumber_squared, double distance_m) {
  constexpr double kRounder = 6755399441055744.0;  // 1.5 * 2^52, whose sums are whole numbers
  const double cycles = sqrt(fabs(wavenumber_squared)) * distance_m;
  return cycles - ((cycles + kRounder) - kRounder);
}

// Finds the numbers q that a row's band covers. There are none if first > last.
WIDELANE_SHARED void covered(const Stolt& stolt, double lateral, int& first, int& last) {
  constexpr double kSlack = 1e-7;  // so that rounding loses no q at the very edge of the band
  const double low = depth_wavenumber_squared(stolt, lateral, 0);
  const double high = depth_wavenumber_squared(stolt, lateral, stolt.frequencies - 1);
  first = greater(ceil(sqrt(greater(low, 0)) / stolt.q_step - kSlack), stolt.first_q);
  last = lesser(floor(sqrt(greater(high, 0)) / stolt.q_step + kSlack), stolt.last_q);
}

// Finds where q lies among the frequencies: a fraction of the way from number `cell` to the next.
WIDELANE_SHARED void locate(const Stolt& stolt, double lateral, int q, int& cell, float& fraction) {
  const double depth = q * stolt.q_step;
  const double place = (sqrt(depth * depth + lateral) - stolt.first) * (1 / stolt.step);
  cell = int(place);
  cell = cell < 0 ? 0 : cell;
  cell = cell > stolt.frequencies - 2 ? stolt.frequencies - 2 : cell;
  fraction = place - cell;
}

// Turns samples s[0 to n - 1] into the B-spline coefficients c[-1 to n], times 1/6, of their
// not-a-knot spline. On even steps those end conditions give c[1] and c[n - 2] outright, and leave
// c[i - 1] + 4 c[i] + c[i + 1] = s[i] between, whose factorisation is `pivots` (as reciprocals).
template <class T>
WIDELANE_SHARED void solve_spline(T* c, int stride, int n, const float* pivots) {
  const auto at = [&](int i) -> T& { return c[i * stride]; };
  const T s0 = at(0), s1 = at(1), t0 = at(n - 1), t1 = at(n - 2);
  T value = (s1 * 8.f - s0 - at(2)) * (1.f / 36);
  const T last = (t1 * 8.f - t0 - at(n - 3)) * (1.f / 36);
  at(1) = value;
  // Eliminate forwards, substitute backwards, and then extend each end by two.
  for (int i = 2; i < n - 2; ++i) at(i) = value = (at(i) - value) * pivots[i];
  at(n - 2) = value = last;
  for (int i = n - 3; i >= 2; --i) at(i) = value = at(i) - value * pivots[i];
  at(0) = s1 - at(1) * 4.f - at(2), at(-1) = s0 - at(0) * 4.f - at(1);
  at(n - 1) = t1 - at(n - 2) * 4.f - at(n - 3), at(n) = t0 - at(n - 1) * 4.f - at(n - 2);
}

}  // namespace widelane::radar
