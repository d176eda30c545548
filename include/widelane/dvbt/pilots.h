// What the pilots of one symbol say about synchronisation, before the channel is known.
#pragma once

#include "widelane/portable.h"

namespace widelane::dvbt {

constexpr int kComparedPilots = 142;

// Scattered pilot m of a symbol is carrier 3 phase + 12 m, and row r has phase (phase + r) % 4.
// `watched` lists the continual pilots and then the TPS carriers.
struct Inspection {
  int carriers, width, continual, tps, phase;
  float level;  // a typical pilot's power
};

// Sums of a cell times the conjugate of an earlier one, each limited so that no interferer rules.
struct Products {
  Complex64 turn, slope;  // continual pilots one symbol apart; `slope` weighs by carrier number
  Complex64 tps;
  // Four symbols apart. `thirds` are the TPS carriers one and two above a multiple of three.
  Complex64 continual, scattered, thirds[2];
  float continual_size, scattered_size, thirds_size[2];
};

// One of `lanes` shares of the work on a row. `reference` is one over each carrier's pilot value,
// and `trust` is from 0 to 1. The row's scattered pilots go to `pilots`, as channel values.
WIDELANE_SHARED Products inspect(const Inspection& plan, const Complex64* spectra, int row,
                                 const int* watched, const float* reference, const float* trust,
                                 Complex64* pilots, int lane, int lanes) {
  const Complex64* cells = spectra + Int64(row) * plan.carriers;
  const auto add = [&](int k, int back, Complex64& sum, Complex64& last) {
    const Complex64 a = cells[k], b = cells[k - back * plan.carriers];
    const float re = a.re * b.re + a.im * b.im, im = a.im * b.re - a.re * b.im;
    const float size = sqrtf(re * re + im * im), weight = trust[k] / (size + plan.level);
    last = {re * weight, im * weight};
    sum = {sum.re + last.re, sum.im + last.im};
    return size * weight;
  };
  Products sums = {};
  Complex64 last;
  const int first = (plan.phase + row) % 4 * 3;
  for (int m = lane; m < plan.width; m += lanes) {
    const int k = first + 12 * m;
    pilots[Int64(row) * plan.width + m] =
        k < plan.carriers ? Complex64{cells[k].re * reference[k], cells[k].im * reference[k]}
                          : Complex64{0, 0};
  }
  if (row < 1) return sums;
  for (int i = lane; i < plan.continual; i += lanes) {
    const int k = watched[i], number = k - plan.carriers / 2;
    add(k, 1, sums.turn, last);
    sums.slope = {sums.slope.re + last.re * number, sums.slope.im + last.im * number};
    if (row >= 4) sums.continual_size += add(k, 4, sums.continual, last);
  }
  for (int i = lane; i < plan.tps; i += lanes) {
    const int k = watched[plan.continual + i], third = k % 3 / 2;
    add(k, 1, sums.tps, last);
    if (row >= 4) sums.thirds_size[third] += add(k, 4, sums.thirds[third], last);
  }
  for (int m = lane; row >= 4 && m < kComparedPilots; m += lanes) {
    sums.scattered_size +=
        add(first + plan.carriers / kComparedPilots * m, 4, sums.scattered, last);
  }
  return sums;
}

}  // namespace widelane::dvbt
