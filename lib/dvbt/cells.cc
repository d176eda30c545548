#include "widelane/dvbt/cells.h"

#include <hwy/cache_control.h>

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "dvbt/cells.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "dsp/phasor-inl.h"
#include "dvbt/deinterleave-inl.h"
#include "kernel-inl.h"

HWY_BEFORE_NAMESPACE();
namespace widelane::dvbt::HWY_NAMESPACE {
using namespace widelane::HWY_NAMESPACE;
using dsp::HWY_NAMESPACE::rotate;

using Floats = hn::ScalableTag<float>;
using V = hn::Vec<Floats>;
constexpr int kLanes = hn::MaxLanes(Floats());
constexpr int kMostCarriers = 7168;  // those of 8K, with room for whole vectors past their end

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
  const Floats d;
  const int last = first_pilot(plan.carriers, plan.carriers);
  for (int first = 0; first <= last; first += kLanes) {
    // [part of the tap][part of the pilot][carrier]: each has its own sum, so that none waits.
    V sums[2][2][kPilotSpacing];
    for (int i = 0; i < 4 * kPilotSpacing; ++i) sums[i % 2][i / 2 % 2][i / 4] = hn::Zero(d);
    for (int t = 0; t < kFilterTaps; ++t) {
      const V pilot[] = {hn::LoadU(d, grid + first + t),
                         hn::LoadU(d, grid + plan.grid_width + first + t)};
      for (int r = 0; r < kPilotSpacing; ++r) {
        const Complex64& tap = filter[(kMiddle + r) * kFilterTaps + t];
        for (int part = 0; part < 2; ++part) {
          sums[0][part][r] = hn::MulAdd(hn::Set(d, tap.re), pilot[part], sums[0][part][r]);
          sums[1][part][r] = hn::MulAdd(hn::Set(d, tap.im), pilot[part], sums[1][part][r]);
        }
      }
    }
    const auto re = [&](int r) HWY_ATTR { return hn::Sub(sums[0][0][r], sums[1][1][r]); };
    const auto im = [&](int r) HWY_ATTR { return hn::Add(sums[0][1][r], sums[1][0][r]); };
    const int carrier = kPilotSpacing * first + kMiddle;
    hn::StoreInterleaved3(re(0), re(1), re(2), d, channel_re + carrier);
    hn::StoreInterleaved3(im(0), im(1), im(2), d, channel_im + carrier);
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

using Words = hn::Vec<hn::RebindToSigned<Floats>>;

// Puts the soft bits of one axis in the low bytes of `soft`, and returns the nearest level.
//
// A bit's max-log distance is a quarter of the squared distance from z to the nearest level that
// sends 0, less that to the nearest that sends 1. For the Gray code of EN 300 744 clause 4.3.5 that
// is piecewise linear in z.
template <int kLevels>
HWY_INLINE V demap_axis(V z, V weight, V alpha, Words& soft) {
  const Floats d;
  const auto put = [&](int bit, V distance) HWY_ATTR {
    const hn::RebindToSigned<Floats> di;
    const V value = within(hn::Mul(distance, weight), -kLargestSoftBit, kLargestSoftBit);
    // Adding this rounds, and leaves the result in the low bits.
    const auto rounded = hn::BitCast(di, hn::Add(value, hn::Set(d, 3 << 22)));
    const auto byte = hn::And(rounded, hn::Set(di, 255));
    soft = bit ? hn::Or(soft, hn::ShiftLeftSame(byte, 8 * bit)) : byte;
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

// The structs are taken by value, so that stores of soft bits cannot alias their fields.
template <int kLevels>
void demap_rows(const Demapping plan, int job, const DemapArrays arrays) {
  constexpr int kCellBits = kLevels == 4 ? 6 : 2 * kLevels;
  const Floats d;
  const V alpha = hn::Set(d, plan.alpha), unit = hn::Set(d, plan.unit);
  const int padded = plan.padded, count = data_cells(plan.carriers) * kCellBits;
  const int phase = (plan.phase + job) % kPilotPhases;
  const unsigned short* order = arrays.order + phase * data_cells(plan.carriers);
  const Deinterleaver<kCellBits> deinterleaver(plan.hierarchical, data_cells(plan.carriers));
  const float* known_cells = arrays.known + phase * padded;
  float* error_sums = arrays.sums + 2 * job * padded;
  float* power_sums = error_sums + padded;
  std::fill_n(error_sums, 2 * padded, 0.f);

  HWY_ALIGN float channel_re[kMostCarriers], channel_im[kMostCarriers];
  HWY_ALIGN int32_t bits[2 * kMostCarriers];  // [padded carrier, axis]
  const int first_row = first_row_of_job(job), end_row = std::min(first_row + kJobRows, plan.rows);
  for (Int64 row = first_row; row < end_row; row += kPilotPhases) {
    const Complex64* cells = arrays.spectra + row * plan.carriers;
    const float* grid = arrays.grid + 2 * row * plan.grid_width;
    filter_in_frequency(plan, grid, arrays.filter, channel_re, channel_im);
    const Int64 next = std::min(row + kPilotPhases, Int64(plan.rows - 1));
    const Complex64* next_cells = arrays.spectra + next * plan.carriers;
    const float* next_grid = arrays.grid + 2 * next * plan.grid_width;
    for (int k = 0; k < padded; k += kLanes) {
      const int first = std::min(k, plan.carriers);  // a vector may be all padding
      const V h_re = hn::Load(d, channel_re + k), h_im = hn::Load(d, channel_im + k);
      V re, im;
      const V power = equalise(cells + first, plan.carriers - first, h_re, h_im, unit, re, im);
      if (row == 0) hn::StoreInterleaved2(re, im, d, &arrays.cells[k].re);

      // A cell's even bits come from its real part, and its odd bits from its imaginary part.
      const V weight = hn::Mul(power, hn::LoadU(d, arrays.gains + k));
      const V known = hn::LoadU(d, known_cells + k);
      Words even_bits, odd_bits;
      const V near_re = demap_axis<kLevels>(re, weight, alpha, even_bits);
      const V near_im = demap_axis<kLevels>(im, weight, alpha, odd_bits);
      hn::StoreInterleaved2(even_bits, odd_bits, hn::RebindToSigned<Floats>(), bits + 2 * k);
      hwy::Prefetch(next_cells + k);
      hwy::Prefetch(next_grid + k * 2 / kPilotSpacing);

      const V error_re = real_error(re, near_re, known);
      const V error_im = imaginary_error(im, near_im, known);
      const V error = hn::MulAdd(error_re, error_re, hn::Mul(error_im, error_im));
      hn::StoreU(hn::MulAdd(error, power, hn::LoadU(d, error_sums + k)), d, error_sums + k);
      hn::StoreU(hn::Add(power, hn::LoadU(d, power_sums + k)), d, power_sums + k);
    }
    deinterleaver.run(bits, order, arrays.soft + row * count);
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
