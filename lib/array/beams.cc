#include "widelane/array/beams.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "array/beams.cc"
#include <hwy/aligned_allocator.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernel-inl.h"

HWY_BEFORE_NAMESPACE();
namespace widelane::array::HWY_NAMESPACE {
using namespace widelane::HWY_NAMESPACE;

// Samples summed in float32 before the float64 total takes over.
constexpr size_t kTile = 512, kPitch = 2 * kTile + 32;

void sum_covariance(const Rows& rows, Complex128* sum) {
  const hn::ScalableTag<float> d;
  const size_t n = rows.size(), lanes = hn::Lanes(d);
  const auto tiles = hwy::AllocateAligned<float>(n * kPitch);
  std::fill_n(sum, n * n, Complex128{0, 0});
  for (size_t first = 0; first < rows.samples; first += kTile) {
    const size_t count = std::min(kTile, rows.samples - first);
    for (size_t i = 0; i < n; ++i) load_samples(rows, i, first, count, &tiles[i * kPitch]);
    for (size_t i = 0; i < n; ++i) {
      for (size_t j = i; j < n; ++j) {
        const float *x = &tiles[i * kPitch], *y = &tiles[j * kPitch];
        auto re0 = hn::Zero(d), re1 = re0, im0 = re0, im1 = re0;
        for (size_t k = 0; k < 2 * count; k += 2 * lanes) {
          const auto x0 = hn::Load(d, x + k), x1 = hn::Load(d, x + k + lanes);
          const auto y0 = hn::Load(d, y + k), y1 = hn::Load(d, y + k + lanes);
          re0 = hn::MulAdd(x0, y0, re0);
          re1 = hn::MulAdd(x1, y1, re1);
          im0 = hn::MulAdd(x0, hn::Reverse2(d, y0), im0);
          im1 = hn::MulAdd(x1, hn::Reverse2(d, y1), im1);
        }
        const auto im = hn::Add(im0, im1);
        sum[i * n + j].re += hn::GetLane(hn::SumOfLanes(d, hn::Add(re0, re1)));
        if (j > i)
          sum[i * n + j].im += hn::GetLane(hn::SumOfLanes(d, hn::OddEven(im, hn::Neg(im))));
      }
    }
  }
  for (size_t i = 0; i < n; ++i) {
    for (size_t j = 0; j < i; ++j) sum[i * n + j] = conj(sum[j * n + i]);
  }
}

void sum_beams(const Rows& rows, const Complex64* weights, size_t beams,
               Complex64* const* outputs) {
  const hn::ScalableTag<float> d;
  const size_t n = rows.size();
  const auto tiles = hwy::AllocateAligned<float>(n * kPitch);
  for (size_t first = 0; first < rows.samples; first += kTile) {
    const size_t count = std::min(kTile, rows.samples - first);
    for (size_t i = 0; i < n; ++i) load_samples(rows, i, first, count, &tiles[i * kPitch]);
    for (size_t b = 0; b < beams; ++b) {
      float* out = &outputs[b][first].re;
      for (size_t k = 0; k < 2 * count; k += hn::Lanes(d)) {
        auto with_re = hn::Zero(d), with_im = with_re;
        for (size_t i = 0; i < n; ++i) {
          const auto x = hn::Load(d, &tiles[i * kPitch + k]);
          with_re = hn::MulAdd(x, hn::Set(d, weights[b * n + i].re), with_re);
          with_im = hn::MulAdd(x, hn::Set(d, weights[b * n + i].im), with_im);
        }
        const auto turned = hn::Reverse2(d, with_im);
        store_some(hn::Add(with_re, hn::OddEven(hn::Neg(turned), turned)), d, out + k,
                   2 * count - k);
      }
    }
  }
}

}  // namespace widelane::array::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace widelane::array {

HWY_EXPORT(sum_covariance);
HWY_EXPORT(sum_beams);

void covariance(const Rows& rows, Complex128* sum) {
  HWY_DYNAMIC_DISPATCH(sum_covariance)(rows, sum);
}

void beamform(const Rows& rows, const Complex64* weights, size_t beams, Complex64* const* outputs) {
  HWY_DYNAMIC_DISPATCH(sum_beams)(rows, weights, beams, outputs);
}

}  // namespace widelane::array
#endif
