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
constexpr int kLanes = hn::MaxLanes(Floats()), kMostCarriers = 7168;

void interpolate_row(const Complex64* pilots, int width, const int* sources,
                     const Complex64* weights, float* grid) {
  const Floats d;
  for (int m = 0; m < width; m += kLanes) {
    V re[4], im[4];
    for (int phase = 0; phase < 4; ++phase) {
      V low = hn::Zero(d), high = low;
      for (int t = 4 * phase; t < 4 * phase + 4; ++t) {
        const float* from = &pilots[Int64(sources[t]) * width + m].re;
        const V cosine = hn::Set(d, weights[t].re), sine = hn::Set(d, weights[t].im);
        low = hn::Add(low, rotate(d, hn::LoadU(d, from), cosine, sine));
        high = hn::Add(high, rotate(d, hn::LoadU(d, from + kLanes), cosine, sine));
      }
      re[phase] = hn::ConcatEven(d, high, low);
      im[phase] = hn::ConcatOdd(d, high, low);
    }
    hn::StoreInterleaved4(re[0], re[1], re[2], re[3], d, grid + 4 * m);
    hn::StoreInterleaved4(im[0], im[1], im[2], im[3], d, grid + 4 * (width + m));
  }
}

HWY_INLINE void estimate(const Demapping& plan, const float* grid, const Complex64* filter,
                         float* HWY_RESTRICT channel_re, float* HWY_RESTRICT channel_im) {
  constexpr int kMiddle = 3 * (kSpan / 2 - 1), kAtOnce = kLanes >= 16 ? 2 : 1;
  const Floats d;
  const int last = first_pilot(plan.carriers, plan.carriers);
  for (int first = 0; first <= last; first += kAtOnce * kLanes) {
    V re[kAtOnce][3], im[kAtOnce][3];
    for (int v = 0; v < kAtOnce; ++v) {
      for (int r = 0; r < 3; ++r) re[v][r] = im[v][r] = hn::Zero(d);
    }
    for (int t = 0; t < kSpan; ++t) {
      for (int v = 0; v < kAtOnce; ++v) {
        const float* from = grid + first + v * kLanes + t;
        const V x = hn::LoadU(d, from), y = hn::LoadU(d, from + plan.grid_width);
        for (int r = 0; r < 3; ++r) {
          const Complex64& tap = filter[(kMiddle + r) * kSpan + t];
          const V a = hn::Set(d, tap.re), b = hn::Set(d, tap.im);
          re[v][r] = hn::NegMulAdd(b, y, hn::MulAdd(a, x, re[v][r]));
          im[v][r] = hn::MulAdd(b, x, hn::MulAdd(a, y, im[v][r]));
        }
      }
    }
    for (int v = 0; v < kAtOnce; ++v) {
      const int carrier = 3 * (first + v * kLanes) + kMiddle;
      hn::StoreInterleaved3(re[v][0], re[v][1], re[v][2], d, channel_re + carrier);
      hn::StoreInterleaved3(im[v][0], im[v][1], im[v][2], d, channel_im + carrier);
    }
  }
  for (int k = 0; k < plan.padded; k = k == kMiddle - 1 ? 3 * last + kMiddle + 3 : k + 1) {
    const Complex64 h = k < plan.carriers ? channel_at(plan, grid, filter, k) : Complex64{0, 0};
    channel_re[k] = h.re, channel_im[k] = h.im;
  }
}

HWY_INLINE V within(V v, float low, float high) {
  return hn::Min(hn::Max(v, hn::Set(Floats(), low)), hn::Set(Floats(), high));
}

// Writes the soft bits of one axis, `stride` apart, and returns the nearest level.
template <int kLevels>
HWY_INLINE V demap_axis(V z, V weight, V alpha, signed char* soft, int stride) {
  const Floats d;
  const auto put = [&](int bit, V distance) HWY_ATTR {
    const hn::Rebind<int8_t, Floats> d8;
    const auto whole = hn::NearestInt(within(hn::Mul(distance, weight), -127, 127));
    hn::StoreU(hn::DemoteTo(d8, whole), d8, soft + bit * stride);
  };
  const V x = hn::Abs(z), beyond = hn::Sub(x, alpha);
  const V steps = hn::Round(within(hn::Mul(beyond, hn::Set(d, 0.5f)), 0, kLevels - 1));
  put(0, hn::CopySign(hn::Mul(hn::Add(alpha, steps), hn::Sub(x, steps)), hn::Neg(z)));
  const V inside = hn::Sub(hn::Set(d, kLevels - 1), beyond);
  if (kLevels == 2) put(1, inside);
  if (kLevels == 4) {
    put(1, hn::Sub(hn::Add(inside, inside), within(inside, -2, 2)));
    put(2, hn::Sub(hn::Set(d, 2), hn::Abs(inside)));
  }
  return hn::CopySign(hn::MulAdd(steps, hn::Set(d, 2), alpha), z);
}

template <int kLevels>
void demap_rows(const Demapping plan, int job, const Complex64* spectra, const float* grid,
                const Complex64* filter, const float* known, const float* gains,
                const unsigned short* order, signed char* soft, float* sums, Complex64* cells) {
  const Floats d;
  const int padded = plan.padded, first = job / 4 * kJobRows + job % 4;
  const V alpha = hn::Set(d, plan.alpha), unit = hn::Set(d, plan.unit), zero = hn::Zero(d);
  HWY_ALIGN float channel_re[kMostCarriers], channel_im[kMostCarriers];
  HWY_ALIGN signed char bits[6 * kMostCarriers];
  const int count = data_cells(plan.carriers) * bits_per_cell(kLevels);
  order += (plan.phase + job) % 4 * count;
  known += (plan.phase + job) % 4 * padded;
  sums += 2 * job * padded;
  std::fill_n(sums, 2 * padded, 0.f);
  for (Int64 row = first; row < std::min(first + kJobRows, plan.rows); row += 4) {
    estimate(plan, grid + 2 * row * plan.grid_width, filter, channel_re, channel_im);
    for (int k = 0; k < padded; k += kLanes) {
      const int values = 2 * std::max(plan.carriers - k, 0);
      const float* from = &spectra[row * plan.carriers + std::min(k, plan.carriers)].re;
      const V low = load_some(d, from, values);
      const V high = values > kLanes ? load_some(d, from + kLanes, values - kLanes) : zero;
      const V y_re = hn::ConcatEven(d, high, low), y_im = hn::ConcatOdd(d, high, low);
      const V h_re = hn::Load(d, channel_re + k), h_im = hn::Load(d, channel_im + k);
      const V power = hn::MulAdd(h_re, h_re, hn::MulAdd(h_im, h_im, hn::Set(d, kLeastPower)));
      const V scale = hn::Div(hn::Set(d, 1), hn::Mul(power, unit));
      const V re = hn::Mul(hn::MulAdd(y_re, h_re, hn::Mul(y_im, h_im)), scale);
      const V im = hn::Mul(hn::NegMulAdd(y_re, h_im, hn::Mul(y_im, h_re)), scale);
      if (row == 0) hn::StoreInterleaved2(re, im, d, &cells[k].re);

      const V weight = hn::Mul(power, hn::LoadU(d, gains + k)), sent = hn::LoadU(d, known + k);
      const V near_re = demap_axis<kLevels>(re, weight, alpha, bits + k, 2 * padded);
      const V near_im = demap_axis<kLevels>(im, weight, alpha, bits + padded + k, 2 * padded);
      const auto data = hn::Eq(sent, zero);
      const V error_re = hn::IfThenZeroElse(hn::Eq(sent, hn::Set(d, kTpsMark)),
                                            hn::Sub(re, hn::IfThenElse(data, near_re, sent)));
      const V error_im = hn::Sub(im, hn::IfThenElseZero(data, near_im));
      const V error = hn::MulAdd(error_re, error_re, hn::Mul(error_im, error_im));
      hn::StoreU(hn::MulAdd(error, power, hn::LoadU(d, sums + k)), d, sums + k);
      hn::StoreU(hn::Add(power, hn::LoadU(d, sums + padded + k)), d, sums + padded + k);
    }
    // This loop waits on the cache, so memory is free to bring the next row.
    const Int64 next = std::min(row + 4, Int64(plan.rows - 1));
    for (int i = 0; i < count; i += 24) {
      const int carrier = i * 9 / (8 * bits_per_cell(kLevels));
      hwy::Prefetch(spectra + next * plan.carriers + carrier);
      hwy::Prefetch(grid + 2 * next * plan.grid_width + carrier * 2 / 3);
      for (int j = i; j < i + 24; j += 8) {
        uint64_t word = 0;
        for (int b = 0; b < 8; ++b) word |= uint64_t(uint8_t(bits[order[j + b]])) << 8 * b;
        std::memcpy(soft + row * count + j, &word, sizeof word);
      }
    }
  }
}

void demap_job(const Demapping& plan, int job, const Complex64* spectra, const float* grid,
               const Complex64* filter, const float* known, const float* gains,
               const unsigned short* order, signed char* soft, float* sums, Complex64* cells) {
  const auto rows = plan.levels == 4   ? demap_rows<4>
                    : plan.levels == 2 ? demap_rows<2>
                                       : demap_rows<1>;
  rows(plan, job, spectra, grid, filter, known, gains, order, soft, sums, cells);
}

void misfit_row(const Demapping& plan, const Complex64* cells, const float* grid,
                const Complex64* filter, const float* known, const float* trust,
                Complex64* errors) {
  const Floats d;
  const V alpha = hn::Set(d, plan.alpha), unit = hn::Set(d, plan.unit), zero = hn::Zero(d);
  const auto nearest = [&](V z) HWY_ATTR {
    const V halves = hn::Mul(hn::Sub(hn::Abs(z), alpha), hn::Set(d, 0.5f));
    const V steps = hn::Round(within(halves, 0, plan.levels - 1));
    return hn::CopySign(hn::MulAdd(steps, hn::Set(d, 2), alpha), z);
  };
  HWY_ALIGN float channel_re[kMostCarriers], channel_im[kMostCarriers];
  estimate(plan, grid, filter, channel_re, channel_im);
  for (int k = 0; k < plan.carriers; k += kLanes) {
    const int values = 2 * (plan.carriers - k);
    const V low = load_some(d, &cells[k].re, values);
    const V high = values > kLanes ? load_some(d, &cells[k].re + kLanes, values - kLanes) : zero;
    const V y_re = hn::ConcatEven(d, high, low), y_im = hn::ConcatOdd(d, high, low);
    const V h_re = hn::Load(d, channel_re + k), h_im = hn::Load(d, channel_im + k);
    const V power = hn::MulAdd(h_re, h_re, hn::MulAdd(h_im, h_im, hn::Set(d, kLeastPower)));
    const V scale = hn::Div(hn::Set(d, 1), hn::Mul(power, unit));
    const V re = hn::Mul(hn::MulAdd(y_re, h_re, hn::Mul(y_im, h_im)), scale);
    const V im = hn::Mul(hn::NegMulAdd(y_re, h_im, hn::Mul(y_im, h_re)), scale);
    const V sent = hn::LoadU(d, known + k), weight = hn::Mul(unit, hn::LoadU(d, trust + k));
    const auto data = hn::Eq(sent, zero), tps = hn::Eq(sent, hn::Set(d, kTpsMark));
    const V off_re = hn::IfThenZeroElse(tps, hn::Sub(re, hn::IfThenElse(data, nearest(re), sent)));
    const V off_im = hn::Sub(im, hn::IfThenElseZero(data, nearest(im)));
    hn::StoreInterleaved2(hn::Mul(hn::NegMulAdd(off_im, h_im, hn::Mul(off_re, h_re)), weight),
                          hn::Mul(hn::MulAdd(off_im, h_re, hn::Mul(off_re, h_im)), weight), d,
                          &errors[k].re);
  }
}

}  // namespace widelane::dvbt::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace widelane::dvbt {

HWY_EXPORT(interpolate_row);
HWY_EXPORT(demap_job);
HWY_EXPORT(misfit_row);

void interpolate(const Complex64* pilots, int width, const int* sources, const Complex64* weights,
                 float* grid) {
  HWY_DYNAMIC_DISPATCH(interpolate_row)(pilots, width, sources, weights, grid);
}

void demap(const Demapping& plan, int job, const Complex64* spectra, const float* grid,
           const Complex64* filter, const float* known, const float* gains,
           const unsigned short* order, signed char* soft, float* sums, Complex64* cells) {
  HWY_DYNAMIC_DISPATCH(demap_job)(plan, job, spectra, grid, filter, known, gains, order, soft, sums,
                                  cells);
}

void misfit(const Demapping& plan, const Complex64* cells, const float* grid,
            const Complex64* filter, const float* known, const float* trust, Complex64* errors) {
  HWY_DYNAMIC_DISPATCH(misfit_row)(plan, cells, grid, filter, known, trust, errors);
}

}  // namespace widelane::dvbt
#endif
