#include "widelane/wifi/kernels.h"

#include <algorithm>
#include <cstring>

#include "widelane/fec/viterbi.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "wifi/kernels.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace widelane::wifi::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

void dot_of(const float* a, const float* b, int64_t values, Complex64* sum) {
  const hn::ScalableTag<float> d;
  auto straight = hn::Zero(d), crossed = hn::Zero(d);
  for (int64_t i = 0; i < values; i += hn::Lanes(d)) {
    const auto x = hn::LoadU(d, a + i), y = hn::LoadU(d, b + i);
    straight = hn::MulAdd(x, y, straight), crossed = hn::MulAdd(x, hn::Reverse2(d, y), crossed);
  }
  crossed = hn::OddEven(crossed, hn::Neg(crossed));
  *sum = {hn::GetLane(hn::SumOfLanes(d, straight)), hn::GetLane(hn::SumOfLanes(d, crossed))};
}

// Transforms of eight points, down the columns of an 8 x 8 matrix.
template <class D>
HWY_INLINE void columns(D d, const float* in, float* out, float sign) {
  using V = hn::Vec<D>;
  const V signs = hn::OddEven(hn::Set(d, sign), hn::Set(d, -sign)), half = hn::Set(d, 0.70710678f);
  const auto quarter = [&](V v) HWY_ATTR { return hn::Mul(hn::Reverse2(d, v), signs); };
  for (size_t i = 0; i < 16; i += hn::Lanes(d)) {
    V sums[4], differences[4];
    for (int n = 0; n < 4; ++n) {
      const V a = hn::LoadU(d, in + 16 * n + i), b = hn::LoadU(d, in + 16 * (n + 4) + i);
      sums[n] = hn::Add(a, b), differences[n] = hn::Sub(a, b);
    }
    V* v = differences;
    v[1] = hn::Mul(hn::Add(quarter(v[1]), v[1]), half), v[2] = quarter(v[2]);
    v[3] = hn::Mul(hn::Sub(quarter(v[3]), v[3]), half);
    for (int odd = 0; odd < 2; ++odd) {
      v = odd ? differences : sums;
      const V a = hn::Add(v[0], v[2]), b = hn::Add(v[1], v[3]);
      const V c = hn::Sub(v[0], v[2]), e = quarter(hn::Sub(v[1], v[3]));
      const V results[] = {hn::Add(a, b), hn::Add(c, e), hn::Sub(a, b), hn::Sub(c, e)};
      for (int k = 0; k < 4; ++k) hn::StoreU(results[k], d, out + 16 * (2 * k + odd) + i);
    }
  }
}

void fft_of(const Complex64* in, Complex64* out, float sign, const Complex64* twiddles) {
  const hn::ScalableTag<float> d;
  HWY_ALIGN Complex64 first[64], turned[64];
  columns(d, &in->re, &first->re, sign);
  const auto signs = hn::OddEven(hn::Set(d, sign), hn::Set(d, -sign));
  for (size_t i = 0; i < 128; i += hn::Lanes(d)) {
    const auto v = hn::Load(d, &first->re + i), w = hn::LoadU(d, &twiddles->re + i);
    const auto crossed = hn::Mul(hn::Reverse2(d, v), hn::Mul(hn::DupOdd(w), signs));
    hn::Store(hn::MulAdd(v, hn::DupEven(w), crossed), d, &first->re + i);
  }
  for (int row = 0; row < 8; ++row) {
    for (int column = 0; column < 8; ++column) turned[8 * row + column] = first[8 * column + row];
  }
  columns(d, &turned->re, &out->re, sign);
}

}  // namespace widelane::wifi::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace widelane::wifi {

HWY_EXPORT(dot_of);
HWY_EXPORT(fft_of);

void dot(const Complex64* a, const Complex64* b, int64_t count, Complex64* sum) noexcept {
  HWY_DYNAMIC_DISPATCH(dot_of)(&a->re, &b->re, 2 * count, sum);
}

void fft64(const Complex64* in, Complex64* out, int64_t sign) noexcept {
  static const auto twiddles = [] {
    std::array<Complex64, 64> table;
    for (int i = 0; i < 64; ++i) {
      const double angle = 2 * kPi * (i / 8) * (i % 8) / 64;
      table[i] = narrow({cos(angle), sin(angle)});
    }
    return table;
  }();
  HWY_DYNAMIC_DISPATCH(fft_of)(in, out, sign, twiddles.data());
}

void viterbi(const float* soft, int64_t steps, int64_t is_terminated, uint8_t* bits) noexcept {
  static const fec::Code code(7, {0133, 0171}, 0);
  constexpr size_t kWindows = 32, kOverlap = 96;  // which fill the widest vectors
  const size_t count = std::clamp<int64_t>(steps, 1, kMostSteps);
  // Each window pays for two overlaps, so a short frame takes fewer, and one window needs none.
  const size_t most = count < 8 * kOverlap * kWindows / 2 ? kWindows / 2 : kWindows;
  const size_t wanted = count <= 2 * kOverlap ? count : (count + most - 1) / most;
  const size_t segment = wanted + -wanted % fec::kSegmentUnit;
  const size_t windows = (count + segment - 1) / segment;
  const size_t overlap = windows == 1 ? fec::kOverlapUnit : kOverlap;
  int8_t padded[2 * (kMostSteps + kWindows * fec::kSegmentUnit + 2 * kOverlap)];
  uint8_t bytes[sizeof padded / 16];
  const size_t before = 2 * overlap, after = 2 * (windows * segment + overlap - count);
  std::fill_n(padded, before, -127);
  fec::quantise(soft, 2 * count, 1, padded + before);
  std::fill_n(padded + before + 2 * count, after, is_terminated ? -127 : 0);
  fec::decode(code, {1, windows, segment, overlap, count}, padded, bytes, 1);
  for (size_t i = 0; i < (count + 7) / 8; ++i) {
    const uint64_t spread = (bytes[i] * 0x8040201008040201ull >> 7) & 0x0101010101010101ull;
    std::memcpy(bits + 8 * i, &spread, 8);
  }
}

}  // namespace widelane::wifi
#endif
