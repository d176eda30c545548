#include "widelane/dvbt/cells.h"

#include <hwy/cache_control.h>

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "dvbt/cells.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "dsp/phasor-inl.h"
#include "kernel-inl.h"

HWY_BEFORE_NAMESPACE();
namespace widelane::dvbt::HWY_NAMESPACE {
using namespace widelane::HWY_NAMESPACE;
using dsp::HWY_NAMESPACE::rotate;

using Floats = hn::ScalableTag<float>;
using V = hn::Vec<Floats>;
constexpr int kLanes = hn::MaxLanes(Floats());
constexpr int kMostCarriers = 7168;  // those of 8K, with room for whole vectors past their end
constexpr int kMostCellBits = 6;

void interpolate_row(const Complex64* pilots, int width, const int* sources,
                     const Complex64* weights, float* grid) {
  const Floats d;
  for (int m = 0; m < width; m += kLanes) {
    V re[kPilotPhases], im[kPilotPhases];
    for (int phase = 0; phase < kPilotPhases; ++phase) {
      V low = hn::Zero(d), high = low;
      for (int t = kTimeTaps * phase; t < kTimeTaps * (phase + 1); ++t) {
        const float* from = &pilots[Int64(sources[t]) * width + m].re;
        const V cosine = hn::Set(d, weights[t].re), sine = hn::Set(d, weights[t].im);
        low = hn::Add(low, rotate(d, hn::LoadU(d, from), cosine, sine));
        high = hn::Add(high, rotate(d, hn::LoadU(d, from + kLanes), cosine, sine));
      }
      re[phase] = hn::ConcatEven(d, high, low);
      im[phase] = hn::ConcatOdd(d, high, low);
    }
    // Taking the four phases in turn puts their pilots in the order of their carriers.
    hn::StoreInterleaved4(re[0], re[1], re[2], re[3], d, grid + kPilotPhases * m);
    hn::StoreInterleaved4(im[0], im[1], im[2], im[3], d, grid + kPilotPhases * (width + m));
  }
}

// The channel on every padded carrier, from one row of the grid.
HWY_INLINE void filter_in_frequency(const Demapping& plan, const float* grid,
                                    const Complex64* filter, float* HWY_RESTRICT channel_re,
                                    float* HWY_RESTRICT channel_im) {
  // Away from the band's edges only three rows of taps are used, from this one on.
  constexpr int kMiddle = kPilotSpacing * (kFilterTaps / 2 - 1);
  constexpr int kAtOnce = kLanes >= 16 ? 2 : 1;  // vectors; AVX-512 has the registers for two
  const Floats d;
  const int last = first_pilot(plan.carriers, plan.carriers);
  for (int first = 0; first <= last; first += kAtOnce * kLanes) {
    V re[kAtOnce][kPilotSpacing], im[kAtOnce][kPilotSpacing];
    for (int v = 0; v < kAtOnce; ++v) {
      for (int r = 0; r < kPilotSpacing; ++r) re[v][r] = im[v][r] = hn::Zero(d);
    }
    for (int t = 0; t < kFilterTaps; ++t) {
      for (int v = 0; v < kAtOnce; ++v) {
        const float* from = grid + first + v * kLanes + t;
        const V pilot_re = hn::LoadU(d, from), pilot_im = hn::LoadU(d, from + plan.grid_width);
        for (int r = 0; r < kPilotSpacing; ++r) {
          const Complex64& tap = filter[(kMiddle + r) * kFilterTaps + t];
          const V tap_re = hn::Set(d, tap.re), tap_im = hn::Set(d, tap.im);
          re[v][r] = hn::NegMulAdd(tap_im, pilot_im, hn::MulAdd(tap_re, pilot_re, re[v][r]));
          im[v][r] = hn::MulAdd(tap_im, pilot_re, hn::MulAdd(tap_re, pilot_im, im[v][r]));
        }
      }
    }
    for (int v = 0; v < kAtOnce; ++v) {
      const int carrier = kPilotSpacing * (first + v * kLanes) + kMiddle;
      hn::StoreInterleaved3(re[v][0], re[v][1], re[v][2], d, channel_re + carrier);
      hn::StoreInterleaved3(im[v][0], im[v][1], im[v][2], d, channel_im + carrier);
    }
  }
  // At the edges each carrier has taps of its own.
  const int edges[2][2] = {{0, kMiddle}, {kPilotSpacing * (last + 1) + kMiddle, plan.padded}};
  for (const auto& edge : edges) {
    for (int k = edge[0]; k < edge[1]; ++k) {
      const Complex64 h = k < plan.carriers ? channel_at(plan, grid, filter, k) : Complex64{0, 0};
      channel_re[k] = h.re;
      channel_im[k] = h.im;
    }
  }
}

// Equalises a vector of cells into units, and returns the channel's power. Only `count` cells are
// read, and the rest are taken as zero.
HWY_INLINE V equalise(const Complex64* cells, int count, V h_re, V h_im, V unit, V& re, V& im) {
  const Floats d;
  const int values = 2 * count;
  const V low = load_some(d, &cells->re, values);
  const V high = values > kLanes ? load_some(d, &cells->re + kLanes, values - kLanes) : hn::Zero(d);
  const V y_re = hn::ConcatEven(d, high, low), y_im = hn::ConcatOdd(d, high, low);
  const V power = hn::MulAdd(h_re, h_re, hn::MulAdd(h_im, h_im, hn::Set(d, kLeastPower)));
  const V scale = hn::Div(hn::Set(d, 1), hn::Mul(power, unit));
  re = hn::Mul(hn::MulAdd(y_re, h_re, hn::Mul(y_im, h_im)), scale);
  im = hn::Mul(hn::NegMulAdd(y_re, h_im, hn::Mul(y_im, h_re)), scale);
  return power;
}

HWY_INLINE V within(V v, float low, float high) {
  return hn::Min(hn::Max(v, hn::Set(Floats(), low)), hn::Set(Floats(), high));
}

// The i of the level that is nearest to z.
HWY_INLINE V level_index(V z, V alpha, int levels) {
  const V unrounded = hn::Mul(hn::Sub(hn::Abs(z), alpha), hn::Set(Floats(), 0.5f));
  return hn::Round(within(unrounded, 0, levels - 1));
}

// Level `index`, on the same side of zero as z.
HWY_INLINE V level_at(V index, V alpha, V z) {
  return hn::CopySign(hn::MulAdd(index, hn::Set(Floats(), 2), alpha), z);
}

// The two parts of a cell's error. Data is measured from its nearest level, and a pilot from its
// known real value. A TPS cell is real too, but its sign is unknown, so its real part is left out.
HWY_INLINE V real_error(V re, V nearest, V known) {
  const Floats d;
  const V sent = hn::IfThenElse(hn::Eq(known, hn::Zero(d)), nearest, known);
  return hn::IfThenZeroElse(hn::Eq(known, hn::Set(d, kTpsMark)), hn::Sub(re, sent));
}

HWY_INLINE V imaginary_error(V im, V nearest, V known) {
  return hn::Sub(im, hn::IfThenElseZero(hn::Eq(known, hn::Zero(Floats())), nearest));
}

// Writes the soft bits of one axis, `stride` apart, and returns the nearest level.
//
// A bit's max-log distance is a quarter of the squared distance from z to the nearest level that
// sends 0, less that to the nearest that sends 1. For the Gray code of EN 300 744 clause 4.3.5 that
// is piecewise linear in z.
template <int kLevels>
HWY_INLINE V demap_axis(V z, V weight, V alpha, signed char* soft, int stride) {
  const Floats d;
  const auto put = [&](int bit, V distance) HWY_ATTR {
    const hn::Rebind<int8_t, Floats> d8;
    const V value = within(hn::Mul(distance, weight), -kLargestSoftBit, kLargestSoftBit);
    hn::StoreU(hn::DemoteTo(d8, hn::NearestInt(value)), d8, soft + bit * stride);
  };
  // The first bit is the sign. Its rivals are the nearest level, and the innermost across zero.
  const V size = hn::Abs(z), index = level_index(z, alpha, kLevels);
  put(0, hn::CopySign(hn::Mul(hn::Add(alpha, index), hn::Sub(size, index)), hn::Neg(z)));
  // The second is 1 for the inner half of the levels. `inside` is z's depth within that half.
  const V inside = hn::Sub(hn::Set(d, kLevels - 1), hn::Sub(size, alpha));
  if (kLevels == 2) put(1, inside);
  if (kLevels == 4) {
    put(1, hn::Sub(hn::Add(inside, inside), within(inside, -2, 2)));
    put(2, hn::Sub(hn::Set(d, 2), hn::Abs(inside)));  // the third is 1 for the middle two levels
  }
  return level_at(index, alpha, z);
}

// Puts one row's `count` soft bits in order. This waits on the cache, so memory is free meanwhile
// to bring the next row's cells and grid.
template <int kCellBits>
HWY_INLINE void deinterleave(const signed char* bits, const unsigned short* order, int count,
                             signed char* soft, const Complex64* next_cells,
                             const float* next_grid) {
  constexpr int kBitsPerPrefetch = 24, kWordBytes = 8;  // `count` is a multiple of both
  for (int i = 0; i < count; i += kBitsPerPrefetch) {
    const int carrier = i * 9 / (8 * kCellBits);  // about eight carriers in nine carry data
    hwy::Prefetch(next_cells + carrier);
    hwy::Prefetch(next_grid + carrier * 2 / kPilotSpacing);
    for (int j = i; j < i + kBitsPerPrefetch; j += kWordBytes) {
      uint64_t word = 0;
      for (int b = 0; b < kWordBytes; ++b) word |= uint64_t(uint8_t(bits[order[j + b]])) << 8 * b;
      std::memcpy(soft + j, &word, sizeof word);
    }
  }
}

// The structs are taken by value, so that stores of soft bits cannot alias their fields.
template <int kLevels>
void demap_rows(const Demapping plan, int job, const DemapArrays arrays) {
  constexpr int kCellBits = kLevels == 4 ? 6 : 2 * kLevels;
  const Floats d;
  const V alpha = hn::Set(d, plan.alpha), unit = hn::Set(d, plan.unit);
  const int padded = plan.padded, count = data_cells(plan.carriers) * kCellBits;
  const int phase = (plan.phase + job) % kPilotPhases;
  const unsigned short* order = arrays.order + phase * count;
  const float* known_cells = arrays.known + phase * padded;
  float* error_sums = arrays.sums + 2 * job * padded;
  float* power_sums = error_sums + padded;
  std::fill_n(error_sums, 2 * padded, 0.f);

  HWY_ALIGN float channel_re[kMostCarriers], channel_im[kMostCarriers];
  HWY_ALIGN signed char bits[kMostCellBits * kMostCarriers];  // [bit of the cell, padded carrier]
  const int first_row = first_row_of_job(job), end_row = std::min(first_row + kJobRows, plan.rows);
  for (Int64 row = first_row; row < end_row; row += kPilotPhases) {
    const Complex64* cells = arrays.spectra + row * plan.carriers;
    const float* grid = arrays.grid + 2 * row * plan.grid_width;
    filter_in_frequency(plan, grid, arrays.filter, channel_re, channel_im);
    for (int k = 0; k < padded; k += kLanes) {
      const int first = std::min(k, plan.carriers);  // a vector may be all padding
      const V h_re = hn::Load(d, channel_re + k), h_im = hn::Load(d, channel_im + k);
      V re, im;
      const V power = equalise(cells + first, plan.carriers - first, h_re, h_im, unit, re, im);
      if (row == 0) hn::StoreInterleaved2(re, im, d, &arrays.cells[k].re);

      // A cell's even bits come from its real part, and its odd bits from its imaginary part.
      const V weight = hn::Mul(power, hn::LoadU(d, arrays.gains + k));
      const V known = hn::LoadU(d, known_cells + k);
      const V near_re = demap_axis<kLevels>(re, weight, alpha, bits + k, 2 * padded);
      const V near_im = demap_axis<kLevels>(im, weight, alpha, bits + padded + k, 2 * padded);

      const V error_re = real_error(re, near_re, known);
      const V error_im = imaginary_error(im, near_im, known);
      const V error = hn::MulAdd(error_re, error_re, hn::Mul(error_im, error_im));
      hn::StoreU(hn::MulAdd(error, power, hn::LoadU(d, error_sums + k)), d, error_sums + k);
      hn::StoreU(hn::Add(power, hn::LoadU(d, power_sums + k)), d, power_sums + k);
    }
    const Int64 next = std::min(row + kPilotPhases, Int64(plan.rows - 1));
    deinterleave<kCellBits>(bits, order, count, arrays.soft + row * count,
                            arrays.spectra + next * plan.carriers,
                            arrays.grid + 2 * next * plan.grid_width);
  }
}

void demap_job(const Demapping& plan, int job, const DemapArrays& arrays) {
  if (plan.levels == 4) {
    demap_rows<4>(plan, job, arrays);
  } else if (plan.levels == 2) {
    demap_rows<2>(plan, job, arrays);
  } else {
    demap_rows<1>(plan, job, arrays);
  }
}

void residuals_row(const Demapping& plan, const Complex64* cells, const float* grid,
                   const Complex64* filter, const float* known_cells, const float* reliability,
                   Complex64* out) {
  const Floats d;
  const V alpha = hn::Set(d, plan.alpha), unit = hn::Set(d, plan.unit);
  HWY_ALIGN float channel_re[kMostCarriers], channel_im[kMostCarriers];
  filter_in_frequency(plan, grid, filter, channel_re, channel_im);
  for (int k = 0; k < plan.carriers; k += kLanes) {
    const V h_re = hn::Load(d, channel_re + k), h_im = hn::Load(d, channel_im + k);
    V re, im;
    equalise(cells + k, plan.carriers - k, h_re, h_im, unit, re, im);
    const V near_re = level_at(level_index(re, alpha, plan.levels), alpha, re);
    const V near_im = level_at(level_index(im, alpha, plan.levels), alpha, im);
    const V known = hn::LoadU(d, known_cells + k);
    const V error_re = real_error(re, near_re, known);
    const V error_im = imaginary_error(im, near_im, known);

    // The error goes back through the channel, and out of units.
    const V weight = hn::Mul(unit, hn::LoadU(d, reliability + k));
    const V out_re = hn::Mul(hn::NegMulAdd(error_im, h_im, hn::Mul(error_re, h_re)), weight);
    const V out_im = hn::Mul(hn::MulAdd(error_im, h_re, hn::Mul(error_re, h_im)), weight);
    hn::StoreInterleaved2(out_re, out_im, d, &out[k].re);
  }
}

}  // namespace widelane::dvbt::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace widelane::dvbt {

HWY_EXPORT(interpolate_row);
HWY_EXPORT(demap_job);
HWY_EXPORT(residuals_row);

void interpolate(const Complex64* pilots, int width, const int* sources, const Complex64* weights,
                 float* grid) {
  HWY_DYNAMIC_DISPATCH(interpolate_row)(pilots, width, sources, weights, grid);
}

void demap(const Demapping& plan, int job, const DemapArrays& arrays) {
  HWY_DYNAMIC_DISPATCH(demap_job)(plan, job, arrays);
}

void residuals(const Demapping& plan, const Complex64* cells, const float* grid,
               const Complex64* filter, const float* known, const float* reliability,
               Complex64* out) {
  HWY_DYNAMIC_DISPATCH(residuals_row)(plan, cells, grid, filter, known, reliability, out);
}

}  // namespace widelane::dvbt
#endif
