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

// Vectors hold complex values as pairs of lanes, with the real part in the even lane.

void dot_of(const float* a, const float* b, int64_t floats, Complex64* sum) {
  const hn::ScalableTag<float> d;
  auto straight = hn::Zero(d);  // re re, im im
  auto crossed = hn::Zero(d);   // re im, im re
  for (int64_t i = 0; i < floats; i += hn::Lanes(d)) {
    const auto x = hn::LoadU(d, a + i), y = hn::LoadU(d, b + i);
    straight = hn::MulAdd(x, y, straight);
    crossed = hn::MulAdd(x, hn::Reverse2(d, y), crossed);
  }
  crossed = hn::OddEven(crossed, hn::Neg(crossed));
  *sum = {hn::GetLane(hn::SumOfLanes(d, straight)), hn::GetLane(hn::SumOfLanes(d, crossed))};
}

constexpr int kRowFloats = 16;  // in a row of eight complex values

// Transforms of eight points down the columns of an 8 x 8 matrix, by decimation in frequency.
template <class D>
HWY_INLINE void transform_columns(D d, const float* in, float* out, float sign) {
  using V = hn::Vec<D>;
  const V signs = hn::OddEven(hn::Set(d, sign), hn::Set(d, -sign));
  const V root_half = hn::Set(d, 0.70710678f);
  const auto quarter_turn = [&](V v) HWY_ATTR { return hn::Mul(hn::Reverse2(d, v), signs); };
  for (size_t i = 0; i < kRowFloats; i += hn::Lanes(d)) {
    V sums[4], differences[4];
    for (int n = 0; n < 4; ++n) {
      const V a = hn::LoadU(d, in + kRowFloats * n + i);
      const V b = hn::LoadU(d, in + kRowFloats * (n + 4) + i);
      sums[n] = hn::Add(a, b);
      differences[n] = hn::Sub(a, b);
    }
    // Difference n is turned by n eighths of a circle.
    differences[1] = hn::Mul(hn::Add(quarter_turn(differences[1]), differences[1]), root_half);
    differences[2] = quarter_turn(differences[2]);
    differences[3] = hn::Mul(hn::Sub(quarter_turn(differences[3]), differences[3]), root_half);
    // A transform of the four sums gives the even rows, and one of the differences the odd rows.
    for (int odd = 0; odd < 2; ++odd) {
      const V* v = odd ? differences : sums;
      const V a = hn::Add(v[0], v[2]), b = hn::Add(v[1], v[3]);
      const V c = hn::Sub(v[0], v[2]), e = quarter_turn(hn::Sub(v[1], v[3]));
      const V results[] = {hn::Add(a, b), hn::Add(c, e), hn::Sub(a, b), hn::Sub(c, e)};
      for (int k = 0; k < 4; ++k) hn::StoreU(results[k], d, out + kRowFloats * (2 * k + odd) + i);
    }
  }
}

// The 64 points as an 8 x 8 matrix: transform its columns, twiddle, transpose, and transform again.
void fft_of(const Complex64* in, Complex64* out, float sign, const Complex64* twiddles) {
  const hn::ScalableTag<float> d;
  HWY_ALIGN Complex64 matrix[64], transposed[64];
  transform_columns(d, &in->re, &matrix->re, sign);
  const auto signs = hn::OddEven(hn::Set(d, sign), hn::Set(d, -sign));
  for (size_t i = 0; i < 8 * kRowFloats; i += hn::Lanes(d)) {
    const auto v = hn::Load(d, &matrix->re + i), w = hn::LoadU(d, &twiddles->re + i);
    const auto crossed = hn::Mul(hn::Reverse2(d, v), hn::Mul(hn::DupOdd(w), signs));
    hn::Store(hn::MulAdd(v, hn::DupEven(w), crossed), d, &matrix->re + i);
  }
  for (int row = 0; row < 8; ++row) {
    for (int column = 0; column < 8; ++column) {
      transposed[8 * row + column] = matrix[8 * column + row];
    }
  }
  transform_columns(d, &transposed->re, &out->re, sign);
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

namespace {

constexpr size_t kMostWindows = 32;  // these fill the lanes of the widest vectors
constexpr size_t kOverlap = 96;      // the usual truncation depth is 60 steps at rate 3/4

// Cuts a frame into windows that the decoder runs side by side.
fec::Windows windows_for(size_t steps) {
  // Each window pays for two overlaps. So a frame takes half the windows unless all would be at
  // least four overlaps long, and one that is no longer than two overlaps stays whole.
  const size_t most = steps < 4 * kOverlap * kMostWindows ? kMostWindows / 2 : kMostWindows;
  const size_t wanted = steps <= 2 * kOverlap ? steps : (steps + most - 1) / most;
  const size_t segment = (wanted + fec::kSegmentUnit - 1) / fec::kSegmentUnit * fec::kSegmentUnit;
  const size_t windows = (steps + segment - 1) / segment;
  // A single window's overlaps hold nothing but padding, so the shortest will do.
  const size_t overlap = windows == 1 ? fec::kOverlapUnit : kOverlap;
  return {/*rows=*/1, windows, segment, overlap, steps};
}

// Writes a byte's bits, from the highest, into eight bytes. The product holds eight copies of the
// byte, nine bits apart, so the top bit of each of its bytes is another bit of the original.
void unpack(uint8_t byte, uint8_t* bits) {
  const uint64_t spread = ((byte * 0x8040201008040201ull) >> 7) & 0x0101010101010101ull;
  std::memcpy(bits, &spread, sizeof spread);
}

}  // namespace

void viterbi(const float* soft, int64_t steps, int64_t is_terminated, uint8_t* bits) noexcept {
  static const fec::Code code(7, {0133, 0171}, /*inverted=*/0);
  const size_t count = std::clamp<int64_t>(steps, 1, kMostSteps);
  const fec::Windows layout = windows_for(count);

  // Certain zeros before the frame, and perhaps after it, force the decoder into state zero.
  constexpr size_t kMostPadded = kMostSteps + kMostWindows * fec::kSegmentUnit + 2 * kOverlap;
  int8_t padded[2 * kMostPadded];
  const size_t before = 2 * layout.overlap;
  const size_t after = 2 * (layout.windows * layout.segment + layout.overlap - count);
  std::fill_n(padded, before, -fec::kCertain);
  fec::quantise(soft, 2 * count, /*scale=*/1, padded + before);
  std::fill_n(padded + before + 2 * count, after, is_terminated ? -fec::kCertain : 0);

  uint8_t bytes[kMostPadded / 8];
  fec::decode(code, layout, padded, bytes, /*threads=*/1);
  for (size_t i = 0; i < (count + 7) / 8; ++i) unpack(bytes[i], bits + 8 * i);
}

}  // namespace widelane::wifi
#endif
