#include "widelane/ofdm/interpolate.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ofdm/interpolate.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace widelane::ofdm::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

constexpr int kMostVectors = 4;  // whose sums keep the multipliers busy

// Rows of `weights` are `stride` floats apart.
template <int kVectors, class D>
HWY_INLINE void weigh(D d, const Complex64* pilots, const float* weights, int taps, int stride,
                      float* out) {
  hn::Vec<D> by_re[kVectors], by_im[kVectors];
  for (int v = 0; v < kVectors; ++v) by_re[v] = by_im[v] = hn::Zero(d);
  for (int tap = 0; tap < taps; ++tap) {
    const auto re = hn::Set(d, pilots[tap].re), im = hn::Set(d, pilots[tap].im);
    WIDELANE_UNROLL for (int v = 0; v < kVectors; ++v) {
      const auto weight = hn::LoadU(d, weights + tap * stride + v * hn::Lanes(d));
      by_re[v] = hn::MulAdd(re, weight, by_re[v]);
      by_im[v] = hn::MulAdd(im, weight, by_im[v]);
    }
  }
  for (int v = 0; v < kVectors; ++v) {
    const auto crossed = hn::Reverse2(d, by_im[v]);
    hn::StoreU(hn::OddEven(by_re[v] + crossed, by_re[v] - crossed), d, out + v * hn::Lanes(d));
  }
}

void weigh_block(const Complex64* pilots, const float* weights, int taps, int floats, float* out) {
  const hn::ScalableTag<float> d;
  const int lanes = hn::Lanes(d);
  int at = 0;
  for (; at + kMostVectors * lanes <= floats; at += kMostVectors * lanes) {
    weigh<kMostVectors>(d, pilots, weights + at, taps, floats, out + at);
  }
  for (; at + lanes <= floats; at += lanes) {
    weigh<1>(d, pilots, weights + at, taps, floats, out + at);
  }
  for (; at < floats; at += 2) {
    weigh<1>(hn::FixedTag<float, 2>(), pilots, weights + at, taps, floats, out + at);
  }
}

}  // namespace widelane::ofdm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace widelane::ofdm {

HWY_EXPORT(weigh_block);

void weigh_pilots(const Complex64* pilots, int step, const Complex64* weights, int taps,
                  int columns, int blocks, Complex64* out) {
  for (int block = 0; block < blocks; ++block) {
    HWY_DYNAMIC_DISPATCH(weigh_block)(pilots + block * step, &weights->re, taps, 2 * columns,
                                      &out[block * columns].re);
  }
}

}  // namespace widelane::ofdm
#endif
