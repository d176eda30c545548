// What the pilots of one symbol say about synchronisation, before the channel is known.
#pragma once

#include "widelane/dvbt/carriers.h"
#include "widelane/portable.h"

namespace widelane::dvbt {

// The scattered pilots that are compared between symbols: as many as 2K has, or every fourth of 8K.
constexpr int kComparedPilots = 142;

struct Inspection {
  int carriers;
  int width;      // the room for a row's scattered pilots
  int continual;  // the number of continual pilots
  int tps;        // the number of TPS carriers
  int phase;      // the pilot phase of row 0
  float level;    // a typical pilot's power
};

// Sums of each cell times the conjugate of the cell on the same carrier in an earlier symbol. Every
// product is limited to a size under one, so that no interferer rules a sum.
struct Products {
  // From the symbol before.
  Complex64 rotation;  // of the continual pilots
  Complex64 slope;     // the same, weighted by each one's distance from the centre
  Complex64 tps;
  // From four symbols before, which had the same scattered pilots.
  Complex64 continual, scattered;
  Complex64 thirds[2];  // the TPS carriers one and two above a multiple of three
  // The sums of those products' sizes.
  float continual_size, scattered_size, thirds_size[2];
};

// Does share `lane` of `lanes` of the work on one row of `spectra`. The shares' results add up.
//
// `watched` lists the continual pilots and then the TPS carriers. For each carrier, `reciprocals`
// is one over its pilot value, and `reliability` a weight from 0 to 1. The channel at the row's
// scattered pilots is written to that row of `pilots`.
WIDELANE_SHARED Products inspect(const Inspection& plan, const Complex64* spectra, int row,
                                 const int* watched, const float* reciprocals,
                                 const float* reliability, Complex64* pilots, int lane, int lanes) {
  const Complex64* cells = spectra + Int64(row) * plan.carriers;
  const int first_scattered = (plan.phase + row) % kPilotPhases * kPilotSpacing;
  for (int m = lane; m < plan.width; m += lanes) {
    const int k = first_scattered + kPilotPhases * kPilotSpacing * m;
    Complex64 channel = {0, 0};
    if (k < plan.carriers) channel = {cells[k].re * reciprocals[k], cells[k].im * reciprocals[k]};
    pilots[Int64(row) * plan.width + m] = channel;
  }

  Products sums = {};
  if (row < 1) return sums;
  // Adds carrier k's product to `sum`, leaves it in `product`, and returns its size.
  Complex64 product;
  const auto add_product = [&](int k, int rows_back, Complex64& sum) {
    const Complex64 a = cells[k], b = cells[k - rows_back * plan.carriers];
    const float re = a.re * b.re + a.im * b.im, im = a.im * b.re - a.re * b.im;
    const float size = sqrtf(re * re + im * im);
    const float weight = reliability[k] / (size + plan.level);
    product = {re * weight, im * weight};
    sum = {sum.re + product.re, sum.im + product.im};
    return size * weight;
  };
  const bool has_earlier_cycle = row >= kPilotPhases;
  for (int i = lane; i < plan.continual; i += lanes) {
    const int k = watched[i], from_centre = k - plan.carriers / 2;
    add_product(k, 1, sums.rotation);
    sums.slope = {sums.slope.re + product.re * from_centre,
                  sums.slope.im + product.im * from_centre};
    if (has_earlier_cycle) sums.continual_size += add_product(k, kPilotPhases, sums.continual);
  }
  for (int i = lane; i < plan.tps; i += lanes) {
    const int k = watched[plan.continual + i], third = k % kPilotSpacing == 2 ? 1 : 0;
    add_product(k, 1, sums.tps);
    if (has_earlier_cycle) {
      sums.thirds_size[third] += add_product(k, kPilotPhases, sums.thirds[third]);
    }
  }
  if (has_earlier_cycle) {
    const int stride = plan.carriers / kComparedPilots;  // 12 carriers in 2K, and 48 in 8K
    for (int m = lane; m < kComparedPilots; m += lanes) {
      const int k = first_scattered + stride * m;
      sums.scattered_size += add_product(k, kPilotPhases, sums.scattered);
    }
  }
  return sums;
}

}  // namespace widelane::dvbt
