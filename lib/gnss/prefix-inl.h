// A block's running sums, and the statistics drawn from them. Included once for each target.
//
// Elements are taken a group at a time, I and Q of each side by side in one vector. Entry n of a
// group's table holds the sum of its first n samples, and one spare entry follows the last, so that
// interpolate() may be asked for the block's very end.
#if defined(WIDELANE_GNSS_PREFIX_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef WIDELANE_GNSS_PREFIX_INL_H_
#undef WIDELANE_GNSS_PREFIX_INL_H_
#else
#define WIDELANE_GNSS_PREFIX_INL_H_
#endif

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include <algorithm>
#include <cstring>

#include "widelane/gnss/channel.h"
#include "widelane/rows.h"

HWY_BEFORE_NAMESPACE();
namespace widelane::gnss::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

constexpr size_t kTile = 64;             // samples transposed at a time
constexpr size_t kPrefetchBytes = 2048;  // of each row, so that memory is read during the sums
constexpr size_t kCacheLineBytes = 64;

// Writes `count` samples of kRows rows side by side. Pair is an integer as wide as one sample.
template <size_t kRows, class Pair>
HWY_INLINE void transpose(const Pair* const* rows, size_t count, Pair* HWY_RESTRICT out) {
  const hn::ScalableTag<Pair> d;
  size_t i = 0;
  for (; i + hn::Lanes(d) <= count; i += hn::Lanes(d)) {
    const auto a = hn::LoadU(d, rows[0] + i), b = hn::LoadU(d, rows[1] + i);
    if constexpr (kRows == 2) {
      hn::StoreInterleaved2(a, b, d, out + 2 * i);
    } else {
      hn::StoreInterleaved4(a, b, hn::LoadU(d, rows[2] + i), hn::LoadU(d, rows[3] + i), d,
                            out + 4 * i);
    }
  }
  for (; i < count; ++i) {
    for (size_t r = 0; r < kRows; ++r) std::memcpy(out + kRows * i + r, rows[r] + i, sizeof(Pair));
  }
}

// Zeroes damaged values and returns their number. The buffer holds whole vectors past `count`.
HWY_INLINE size_t repair(float* values, size_t count) {
  const hn::ScalableTag<float> d;
  size_t damaged = 0;
  for (size_t i = 0; i < count; i += hn::Lanes(d)) {
    const auto v = hn::Load(d, values + i);
    const auto good = hn::Lt(hn::Abs(v), hn::Set(d, kLargestSample));
    if (HWY_LIKELY(hn::AllTrue(d, good))) continue;
    damaged += hn::CountTrue(d, hn::AndNot(good, hn::FirstN(d, count - i)));
    hn::Store(hn::IfThenElseZero(good, v), d, values + i);
  }
  return damaged;
}

// Asks for the tile that lies kPrefetchBytes after the one at `row`.
template <class Pair>
HWY_INLINE void prefetch_tile(const Pair* row) {
  for (size_t byte = 0; byte < kTile * sizeof(Pair); byte += kCacheLineBytes) {
    hwy::Prefetch(reinterpret_cast<const char*>(row) + kPrefetchBytes + byte);
  }
}

// Fills the table of the group that starts at `first_row`, from `length` samples at `offset`.
// Returns the number of damaged values. Value is int16_t or float.
template <class Value, class D>
size_t running_sum(D d, const Rows& rows, size_t first_row, size_t offset, size_t length,
                   float* HWY_RESTRICT table) {
  constexpr size_t kWidth = hn::MaxLanes(D()), kRows = kWidth / 2;
  constexpr bool kInteger = std::is_same_v<Value, int16_t>;
  using Pair = std::conditional_t<kInteger, uint32_t, uint64_t>;
  alignas(64) static constexpr Pair kSilence[kTile] = {};  // for a group's rows past the last
  alignas(64) Value tile[kTile * kWidth] = {};
  const hn::RebindToSigned<D> di;
  auto exact = hn::Zero(di);  // the sum of int16 samples
  auto sum = hn::Zero(d);     // the sum of float samples, or of too many int16 ones
  size_t damaged = 0;
  hn::Store(sum, d, table);
  float* HWY_RESTRICT out = table + kWidth;
  for (size_t done = 0; done < length; done += kTile) {
    const size_t count = std::min(kTile, length - done);
    const Pair* source[kRows];
    for (size_t r = 0; r < kRows; ++r) {
      source[r] = kSilence;
      if (first_row + r >= rows.size()) continue;
      source[r] = reinterpret_cast<const Pair*>(rows.at<Value>(first_row + r, offset + done));
      prefetch_tile(source[r]);
    }
    transpose<kRows>(source, count, reinterpret_cast<Pair*>(tile));
    if constexpr (kInteger) {
      const hn::Rebind<int16_t, D> d16;
      if (length <= kMostExactSamples) {
        HWY_UNROLL(4)
        for (size_t i = 0; i < count; ++i, out += kWidth) {
          exact = hn::Add(exact, hn::PromoteTo(di, hn::Load(d16, tile + i * kWidth)));
          hn::Store(hn::ConvertTo(d, exact), d, out);
        }
      } else {
        exact = hn::Zero(di);  // of this tile alone
        for (size_t i = 0; i < count; ++i, out += kWidth) {
          exact = hn::Add(exact, hn::PromoteTo(di, hn::Load(d16, tile + i * kWidth)));
          hn::Store(hn::Add(sum, hn::ConvertTo(d, exact)), d, out);
        }
        sum = hn::Add(sum, hn::ConvertTo(d, exact));
      }
    } else {
      damaged += repair(tile, count * kWidth);
      size_t i = 0;
      for (; i + 2 <= count; i += 2, out += 2 * kWidth) {  // in pairs, to halve the add chain
        const auto a = hn::Load(d, tile + i * kWidth), b = hn::Load(d, tile + (i + 1) * kWidth);
        hn::Store(hn::Add(sum, a), d, out);
        sum = hn::Add(sum, hn::Add(a, b));
        hn::Store(sum, d, out + kWidth);
      }
      if (i < count) {
        hn::Store(hn::Add(sum, hn::Load(d, tile + i * kWidth)), d, out);
        out += kWidth;
      }
    }
  }
  hn::Store(hn::Load(d, out - kWidth), d, out);  // the spare entry
  return damaged;
}

// The running sum between two entries. `entry` counts floats.
template <class D>
HWY_INLINE hn::Vec<D> interpolate(D d, const float* table, size_t entry, float fraction) {
  const auto below = hn::Load(d, table + entry);
  const auto above = hn::Load(d, table + entry + hn::Lanes(d));
  return hn::MulAdd(hn::Set(d, fraction), hn::Sub(above, below), below);
}

// Sums the samples, less the block's mean, over every `step`th chip of a code that starts with the
// block. For BOC, a chip's second half is subtracted. Their covariance is that of the
// interference as a correlator sees it. `out` is [chip][stride].
template <class D>
void chip_sums(D d, const float* table, size_t length, float samples_per_chip, size_t chips,
               int step, bool is_boc, size_t stride, double* HWY_RESTRICT out) {
  constexpr size_t kWidth = hn::MaxLanes(D());
  const hn::CappedTag<double, kWidth> dd;
  const hn::Rebind<float, decltype(dd)> df;
  const auto total = hn::Load(d, table + length * kWidth);
  const auto mean_sum = hn::Mul(total, hn::Set(d, samples_per_chip / length));
  const auto sum_before = [&](float chip) {
    const float position = std::min(chip * samples_per_chip, float(length));
    const int whole = int(position);
    return interpolate(d, table, whole * kWidth, position - whole);
  };
  auto next = hn::Zero(d);
  for (size_t chip = 0; chip < chips; ++chip) {
    const float start = sampled_chip_start(chip, step, is_boc);
    const auto last = step == 1 && !is_boc ? next : sum_before(start);
    next = sum_before(start + 1);
    alignas(32) float sum[kWidth];
    if (is_boc) {
      const auto middle = sum_before(start + 0.5f);
      hn::Store(hn::Sub(hn::Sub(middle, last), hn::Sub(next, middle)), d, sum);
    } else {
      hn::Store(hn::Sub(hn::Sub(next, last), mean_sum), d, sum);
    }
    for (size_t i = 0; i < kWidth; i += hn::Lanes(dd)) {
      hn::StoreU(hn::PromoteTo(dd, hn::Load(df, sum + i)), dd, out + chip * stride + i);
    }
  }
}

// Adds the products of kRows columns of `x`, from `row` on, with kVectors vectors of them, from
// `column` on, to out[elements][elements]. Each 2 by 2 square of real products gives one complex
// entry.
template <size_t kRows, size_t kVectors, class D>
HWY_INLINE void add_products(D d, const double* x, size_t chips, size_t stride, size_t row,
                             size_t column, int elements, Complex128* out) {
  constexpr size_t kLanes = hn::MaxLanes(D());
  hn::Vec<D> sums[kRows * kVectors];
  HWY_UNROLL(8)
  for (auto& sum : sums) sum = hn::Zero(d);
  for (const double* chip = x; chip < x + chips * stride; chip += stride) {
    HWY_UNROLL(8)
    for (size_t i = 0; i < kRows * kVectors; ++i) {
      const auto values = hn::LoadU(d, chip + column + i % kVectors * kLanes);
      sums[i] = hn::MulAdd(hn::Set(d, chip[row + i / kVectors]), values, sums[i]);
    }
  }
  double tile[kRows][kVectors * kLanes];
  HWY_UNROLL(8)
  for (size_t i = 0; i < kRows * kVectors; ++i) {
    hn::StoreU(sums[i], d, tile[i / kVectors] + i % kVectors * kLanes);
  }
  for (size_t r = 0; r < kRows; r += 2) {
    for (size_t c = 0; c < kVectors * kLanes; c += 2) {
      const int i = (row + r) / 2, j = (column + c) / 2;
      if (j < i || j >= elements) continue;
      const double *re = tile[r] + c, *im = tile[r + 1] + c;
      out[i * elements + j] = out[i * elements + j] + Complex128{re[0] + im[1], im[0] - re[1]};
    }
  }
}

// Sum of x x^H, in float64: a strong jammer leaves the noise in the last digits of a float32.
// `x` is [chip][stride], with I and Q side by side, and `stride` is a multiple of kWidth.
template <size_t kWidth>
void outer_products(const double* x, size_t chips, size_t stride, int elements, Complex128* out) {
  constexpr size_t kCachedValues = 3072;  // of x, which all tiles go over in the first cache
  const hn::CappedTag<double, kWidth> d;
  constexpr size_t kVectors = std::min<size_t>(kWidth / hn::MaxLanes(d), 2);
  constexpr size_t kRows = std::min(kWidth, 8 / kVectors), kColumns = kVectors * hn::MaxLanes(d);
  const size_t most_chips = std::max<size_t>(kCachedValues / stride, 64);
  std::fill_n(out, elements * elements, Complex128{0, 0});
  for (size_t first = 0; first < chips; first += most_chips) {
    const size_t count = std::min(most_chips, chips - first);
    for (size_t row = 0; row < stride; row += kRows) {
      for (size_t column = row / kColumns * kColumns; column < stride; column += kColumns) {
        add_products<kRows, kVectors>(d, x + first * stride, count, stride, row, column, elements,
                                      out);
      }
    }
  }
  for (int i = 0; i < elements; ++i) {
    for (int j = i + 1; j < elements; ++j) out[j * elements + i] = conj(out[i * elements + j]);
  }
}

}  // namespace widelane::gnss::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
