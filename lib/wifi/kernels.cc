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

void match_of(const Complex64* samples, const Complex64* pattern, int64_t lags, float* sizes) {
  constexpr int kVectors = 4;  // whose sums are independent
  const hn::CappedTag<float, 8> d;
  constexpr int kValues = hn::MaxLanes(d) / 2;
  for (int64_t next = 0; next < lags; next += kVectors * kValues) {
    const int64_t lag = std::min(next, lags - kVectors * kValues);  // the last may overlap
    hn::Vec<decltype(d)> by_real[kVectors], by_imaginary[kVectors];
    for (int v = 0; v < kVectors; ++v) by_real[v] = by_imaginary[v] = hn::Zero(d);
    for (int i = 0; i < 64; ++i) {
      for (int v = 0; v < kVectors; ++v) {
        const auto x = hn::LoadU(d, &samples[lag + v * kValues + i].re);
        by_real[v] = hn::MulAdd(x, hn::Set(d, pattern[i].re), by_real[v]);
        by_imaginary[v] = hn::MulAdd(x, hn::Set(d, pattern[i].im), by_imaginary[v]);
      }
    }
    const auto squares = [&](int v) HWY_ATTR {
      const auto turned = hn::Reverse2(d, by_imaginary[v]);
      const auto sum = hn::Add(by_real[v], hn::OddEven(hn::Neg(turned), turned));
      return hn::Mul(sum, sum);
    };
    for (int v = 0; v < kVectors; v += 2) {
      const auto low = squares(v), high = squares(v + 1);
      const auto powers = hn::Add(hn::ConcatEven(d, high, low), hn::ConcatOdd(d, high, low));
      hn::StoreU(hn::Sqrt(powers), d, sizes + lag + v * kValues);
    }
  }
}

void sums_of(const Complex64* samples, Complex64* sums) {
  constexpr int kPeriod = 32;  // in floats
  const hn::CappedTag<float, 8> d;
  using V = hn::Vec<decltype(d)>;
  V total = hn::Zero(d), earlier = total, power = total, earlier_power = total;
  V straight = total, crossed = total;
  for (size_t i = 0; i < kPeriod; i += hn::Lanes(d)) {
    const float* at = &samples->re + i;
    const V a = hn::LoadU(d, at), b = hn::LoadU(d, at + kPeriod),
            c = hn::LoadU(d, at + 2 * kPeriod);
    total = hn::Add(total, hn::Add(b, c));
    earlier = hn::Add(earlier, hn::Add(a, b));
    power = hn::Add(power, hn::MulAdd(c, c, hn::Mul(b, b)));
    earlier_power = hn::Add(earlier_power, hn::MulAdd(a, a, hn::Mul(b, b)));
    straight = hn::MulAdd(b, hn::Add(a, c), straight);
    crossed = hn::MulAdd(hn::Reverse2(d, b), hn::Sub(c, a), crossed);
  }
  // The sums of the even lanes and of the odd ones.
  const auto fold = [&](V v) HWY_ATTR {
    alignas(32) Complex64 parts[4] = {};
    hn::Store(v, d, &parts->re);
    return (parts[0] + parts[2]) + (parts[1] + parts[3]);
  };
  const auto whole = [&](V v) HWY_ATTR { return fold(v).re + fold(v).im; };
  sums[0] = fold(total);
  sums[1] = fold(earlier);
  sums[2] = {whole(power), 0};
  sums[3] = {whole(earlier_power), 0};
  sums[4] = {whole(straight), fold(crossed).im - fold(crossed).re};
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
HWY_EXPORT(match_of);
HWY_EXPORT(sums_of);

void match(const Complex64* samples, const Complex64* pattern, int64_t lags,
           float* sizes) noexcept {
  HWY_DYNAMIC_DISPATCH(match_of)(samples, pattern, lags, sizes);
}

void sum_block(const Complex64* samples, Complex64* sums) noexcept {
  HWY_DYNAMIC_DISPATCH(sums_of)(samples, sums);
}

void pick(const float* values, int64_t count, const uint16_t* order, int64_t picked,
          int8_t* __restrict out) noexcept {
  int8_t rounded[512 + 1];
  fec::quantise(values, count, /*scale=*/1, rounded);
  rounded[count] = 0;
  for (int64_t i = 0; i < picked; i += 8) {
    for (int k = 0; k < 8; ++k) out[i + k] = rounded[order[i + k]];
  }
}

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

void viterbi(const int8_t* soft, int64_t steps, int64_t is_terminated, uint8_t* bits) noexcept {
  static const fec::Code code(7, {0133, 0171}, /*inverted=*/0);
  const size_t count = std::clamp<int64_t>(steps, 1, kMostSteps);
  const fec::Windows layout = windows_for(count);

  // Certain zeros before the frame, and perhaps after it, force the decoder into state zero.
  constexpr size_t kMostPadded = kMostSteps + kMostWindows * fec::kSegmentUnit + 2 * kOverlap;
  int8_t padded[2 * kMostPadded];
  const size_t before = 2 * layout.overlap;
  const size_t after = 2 * (layout.windows * layout.segment + layout.overlap - count);
  std::fill_n(padded, before, -fec::kCertain);
  std::copy_n(soft, 2 * count, padded + before);
  std::fill_n(padded + before + 2 * count, after, is_terminated ? -fec::kCertain : 0);

  uint8_t bytes[kMostPadded / 8];
  fec::decode(code, layout, padded, bytes, /*threads=*/1);
  for (size_t i = 0; i < (count + 7) / 8; ++i) unpack(bytes[i], bits + 8 * i);
}

}  // namespace widelane::wifi
#endif
