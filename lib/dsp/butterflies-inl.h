// Complex values with a vector for each part, and short transforms of them. Included once for each
// target.
#if defined(WIDELANE_DSP_BUTTERFLIES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef WIDELANE_DSP_BUTTERFLIES_INL_H_
#undef WIDELANE_DSP_BUTTERFLIES_INL_H_
#else
#define WIDELANE_DSP_BUTTERFLIES_INL_H_
#endif

#include <hwy/highway.h>

#include "widelane/dsp/fft.h"

HWY_BEFORE_NAMESPACE();
namespace widelane::dsp::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::CappedTag<float, 8>;
using Floats = hn::Vec<FloatTag>;
constexpr int kLanes = hn::MaxLanes(FloatTag());

struct Values {
  Floats re, im;
};

HWY_INLINE Values operator+(Values a, Values b) {
  return {hn::Add(a.re, b.re), hn::Add(a.im, b.im)};
}
HWY_INLINE Values operator-(Values a, Values b) {
  return {hn::Sub(a.re, b.re), hn::Sub(a.im, b.im)};
}
HWY_INLINE Values operator*(Values a, Values b) {
  return {hn::NegMulAdd(a.im, b.im, hn::Mul(a.re, b.re)),
          hn::MulAdd(a.im, b.re, hn::Mul(a.re, b.im))};
}
HWY_INLINE Values swap_parts(Values a) { return {a.im, a.re}; }
HWY_INLINE Values spread(Complex64 a) {
  return {hn::Set(FloatTag(), a.re), hn::Set(FloatTag(), a.im)};
}

// Which of kLanes consecutive values load_values() puts in a lane. This order takes few shuffles.
constexpr int value_in_lane(int lane) { return lane / 2 + lane % 2 * (kLanes / 2); }

HWY_INLINE Values load_values(const Complex64* from) {
  const Floats low = hn::LoadU(FloatTag(), &from->re);
  const Floats high = hn::LoadU(FloatTag(), &from->re + kLanes);
  return {hn::OddEven(hn::DupEven(high), low), hn::OddEven(high, hn::DupOdd(low))};
}

HWY_INLINE void store_values(Values x, Complex64* to) {
  hn::StoreU(hn::OddEven(hn::DupEven(x.im), x.re), FloatTag(), &to->re);
  hn::StoreU(hn::OddEven(x.im, hn::DupOdd(x.re)), FloatTag(), &to->re + kLanes);
}

// Of an array that lies as [index][real, imaginary][lane].
HWY_INLINE Values load_parts(const float* array, size_t index) {
  const float* at = array + index * 2 * kLanes;
  return {hn::LoadU(FloatTag(), at), hn::LoadU(FloatTag(), at + kLanes)};
}

HWY_INLINE void store_parts(Values x, float* array, size_t index) {
  float* at = array + index * 2 * kLanes;
  hn::StoreU(x.re, FloatTag(), at);
  hn::StoreU(x.im, FloatTag(), at + kLanes);
}

// Transposes each square that four vectors make with one of their blocks of four floats.
HWY_INLINE void transpose_blocks(Floats* row) {
  const FloatTag d;
  const hn::Repartition<uint64_t, FloatTag> pairs;
  const auto low_01 = hn::BitCast(pairs, hn::InterleaveLower(d, row[0], row[1]));
  const auto high_01 = hn::BitCast(pairs, hn::InterleaveUpper(d, row[0], row[1]));
  const auto low_23 = hn::BitCast(pairs, hn::InterleaveLower(d, row[2], row[3]));
  const auto high_23 = hn::BitCast(pairs, hn::InterleaveUpper(d, row[2], row[3]));
  row[0] = hn::BitCast(d, hn::InterleaveLower(pairs, low_01, low_23));
  row[1] = hn::BitCast(d, hn::InterleaveUpper(pairs, low_01, low_23));
  row[2] = hn::BitCast(d, hn::InterleaveLower(pairs, high_01, high_23));
  row[3] = hn::BitCast(d, hn::InterleaveUpper(pairs, high_01, high_23));
}

// Of a square of floats: first within each square of four, and then those squares.
HWY_INLINE void transpose(Floats (&rows)[kLanes]) {
  const FloatTag d;
  HWY_UNROLL(2)
  for (int i = 0; i < kLanes; i += 4) transpose_blocks(rows + i);
  HWY_UNROLL(4)
  for (int i = 0; i < kLanes - 4; ++i) {
    const Floats upper = hn::ConcatUpperUpper(d, rows[i + 4], rows[i]);
    rows[i] = hn::ConcatLowerLower(d, rows[i + 4], rows[i]);
    rows[i + 4] = upper;
  }
}

// a - j b and a + j b.
HWY_INLINE void with_quarter_turn(Values a, Values b, Values& minus, Values& plus) {
  minus = {hn::Add(a.re, b.im), hn::Sub(a.im, b.re)};
  plus = {hn::Sub(a.re, b.im), hn::Add(a.im, b.re)};
}

HWY_INLINE Values scale_and_add(Values x, float factor, Values sum) {
  const Floats by = hn::Set(FloatTag(), factor);
  return {hn::MulAdd(x.re, by, sum.re), hn::MulAdd(x.im, by, sum.im)};
}

HWY_INLINE void four_points(Values& a, Values& b, Values& c, Values& d) {
  const Values even_sum = a + c, even_step = a - c, odd_sum = b + d, odd_step = b - d;
  a = even_sum + odd_sum;
  c = even_sum - odd_sum;
  with_quarter_turn(even_step, odd_step, b, d);
}

HWY_INLINE void eight_points(Values* x) {
  constexpr float kRootOfHalf = 0.70710678f;
  four_points(x[0], x[2], x[4], x[6]);
  four_points(x[1], x[3], x[5], x[7]);
  const Values even[] = {x[0], x[2], x[4], x[6]};
  // The odd points' transform, turned by one and by three eighths, but for the scale.
  const Values first = {hn::Add(x[3].re, x[3].im), hn::Sub(x[3].im, x[3].re)};
  const Values third = {hn::Sub(x[7].re, x[7].im), hn::Add(x[7].im, x[7].re)};
  x[0] = even[0] + x[1];
  x[4] = even[0] - x[1];
  with_quarter_turn(even[2], x[5], x[2], x[6]);
  x[1] = scale_and_add(first, kRootOfHalf, even[1]);
  x[5] = scale_and_add(first, -kRootOfHalf, even[1]);
  x[3] = scale_and_add(third, -kRootOfHalf, even[3]);
  x[7] = scale_and_add(third, kRootOfHalf, even[3]);
}

// Points i and n - i share their cosines and sines. roots[k] is exp(2 pi j k / n).
template <int kMost>
HWY_INLINE void odd_points(Values* x, int n, const Complex64* roots) {
  const Values first = x[0];
  Values sums[kMost / 2 + 1], steps[kMost / 2 + 1];
  HWY_UNROLL(2)
  for (int i = 1; i <= n / 2; ++i) {
    sums[i] = x[i] + x[n - i];
    steps[i] = x[i] - x[n - i];
    x[0] = x[0] + sums[i];
  }
  HWY_UNROLL(2)
  for (int k = 1; k <= n / 2; ++k) {
    Values by_cosines = first, by_sines = spread({0, 0});
    HWY_UNROLL(2)
    for (int i = 1; i <= n / 2; ++i) {
      by_cosines = scale_and_add(sums[i], roots[i * k % n].re, by_cosines);
      by_sines = scale_and_add(steps[i], roots[i * k % n].im, by_sines);
    }
    with_quarter_turn(by_cosines, by_sines, x[k], x[n - k]);
  }
}

// The forward transform of n points, in place. kPoints is n, or 0 for any odd number.
template <int kPoints>
HWY_INLINE void butterfly(Values* x, int n, const Complex64* roots) {
  if constexpr (kPoints == 4) {
    four_points(x[0], x[1], x[2], x[3]);
  } else if constexpr (kPoints == 8) {
    eight_points(x);
  } else {
    odd_points<kPoints ? kPoints : kLargestFftPrime>(x, n, roots);
  }
}

}  // namespace widelane::dsp::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
