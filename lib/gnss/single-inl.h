// The running sum and the correlator of a single antenna. Included once for each target.
//
// One element cannot fill a vector, so here the lanes take consecutive samples, or consecutive
// runs. An entry of the table is one I and one Q.
#if defined(WIDELANE_GNSS_SINGLE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef WIDELANE_GNSS_SINGLE_INL_H_
#undef WIDELANE_GNSS_SINGLE_INL_H_
#else
#define WIDELANE_GNSS_SINGLE_INL_H_
#endif

#include "dsp/butterflies-inl.h"
#include "gnss/sparse-inl.h"
#include "kernel-inl.h"

HWY_BEFORE_NAMESPACE();
namespace widelane::gnss::HWY_NAMESPACE {
using dsp::HWY_NAMESPACE::Floats;
using dsp::HWY_NAMESPACE::FloatTag;
using dsp::HWY_NAMESPACE::kLanes;
using widelane::HWY_NAMESPACE::load_some;

// The running sum of a vector's samples, which goes on from `carry` and brings that up to date.
template <class V>
HWY_INLINE V accumulate(V samples, V& carry) {
  const hn::DFromV<V> d;
  const hn::Repartition<uint64_t, decltype(d)> whole_samples;
  V sums = hn::Add(samples, hn::ShiftLeftLanes<2>(d, samples));  // within each block of two
  const auto pairs = hn::BitCast(whole_samples, sums);
  V total = hn::BitCast(d, hn::InterleaveUpper(whole_samples, pairs, pairs));
  if constexpr (kLanes == 8) {
    sums = hn::Add(sums, hn::ConcatLowerLower(d, total, hn::Zero(d)));
    total = hn::Add(total, hn::ConcatLowerUpper(d, total, total));
  }
  sums = hn::Add(sums, carry);
  carry = hn::Add(carry, total);
  return sums;
}

// As running_sum(). It writes up to a vector beyond the spare entry.
inline size_t single_running_sum(const Rows& rows, size_t offset, size_t length, float* table) {
  const FloatTag d;
  const hn::RebindToSigned<FloatTag> di;
  const hn::Rebind<int16_t, FloatTag> d16;
  const size_t values = 2 * length;
  auto exact = hn::Zero(di);
  auto carry = hn::Zero(d);
  size_t damaged = 0;
  table[0] = table[1] = 0;
  if (rows.sc16) {
    const int16_t* in = rows.at<int16_t>(0, offset);
    for (size_t i = 0; i < values; i += kLanes) {
      hwy::Prefetch(in + i + kPrefetchBytes);
      const auto samples = hn::PromoteTo(di, load_some(d16, in + i, values - i));
      const Floats sums = length <= kMostExactSamples
                              ? hn::ConvertTo(d, accumulate(samples, exact))
                              : accumulate(hn::ConvertTo(d, samples), carry);
      hn::StoreU(sums, d, table + 2 + i);
    }
  } else {
    const float* in = rows.at<float>(0, offset);
    for (size_t i = 0; i < values; i += kLanes) {
      hwy::Prefetch(in + i + kPrefetchBytes);
      const Floats samples = load_some(d, in + i, values - i);
      const auto is_good = hn::Lt(hn::Abs(samples), hn::Set(d, kLargestSample));
      damaged += kLanes - hn::CountTrue(d, is_good);
      hn::StoreU(accumulate(hn::IfThenElseZero(is_good, samples), carry), d, table + 2 + i);
    }
  }
  std::copy_n(table + values, 2, table + values + 2);  // the spare entry
  return damaged;
}

// Two entries of the table in each block of a vector, from `entries[0]` on and from `entries[4]`
// on.
template <class D>
HWY_INLINE hn::Vec<D> load_entries(D d, const float* table, const uint32_t* entries) {
  const hn::CappedTag<hn::TFromD<D>, 4> block;
  const auto low = hn::LoadU(block, table + 2 * size_t(entries[0]));
  if constexpr (hn::MaxLanes(D()) == 8) {
    return hn::Combine(d, hn::LoadU(block, table + 2 * size_t(entries[4])), low);
  } else {
    return low;
  }
}

// Adds a piece's correlations with at most kMostRuns runs to sums[lag]. Summed by parts, the table
// is read once at each edge of a run, and weighted by the step that the replica takes there.
template <int kCount>
HWY_INLINE void correlate_single(const float* table, int length, const Piece& piece,
                                 const Runs& runs, Complex64* sums) {
  const FloatTag d;
  const hn::RebindToUnsigned<FloatTag> du;
  const Carriers carriers(piece, runs);
  const Floats low = hn::Set(d, piece.low), high = hn::Set(d, piece.high);
  const Floats samples_per_chip = hn::Set(d, piece.samples_per_chip);
  const Complex64 mean = Complex64{table[2 * length], table[2 * length + 1]} * (1.f / length);
  for (int lag = 0; lag < kCount; ++lag) {
    const Floats origin = hn::Set(d, piece.origin + (lag - kCount / 2) * piece.lag);
    alignas(64) uint32_t entries[kRunRow];
    alignas(64) float positions[kRunRow];
    for (int k = 0; k <= runs.count; k += kLanes) {
      const Floats at = hn::MulAdd(hn::LoadU(d, runs.edges + k), samples_per_chip, origin);
      const Floats position = hn::Min(hn::Max(at, low), high);
      hn::Store(position, d, positions + k);
      hn::Store(hn::BitCast(du, as_integers(d, hn::Floor(position))), du, entries + k);
    }
    Floats re_cos = hn::Zero(d), re_sin = re_cos, im_cos = re_cos, im_sin = re_cos;
    for (int k = 0; k <= runs.count; k += kLanes) {
      Floats parts[4];  // I and Q of the entry below each edge, and then of that above it
      HWY_UNROLL(4)
      for (int i = 0; i < 4; ++i) parts[i] = load_entries(d, table, entries + k + i);
      dsp::HWY_NAMESPACE::transpose_blocks(parts);
      const Floats position = hn::Load(d, positions + k);
      const Floats fraction = hn::Sub(position, hn::Floor(position));
      const auto value = [&](Floats below, Floats above, float offset) HWY_ATTR {
        const Floats without_mean = hn::NegMulAdd(position, hn::Set(d, offset), below);
        return hn::MulAdd(fraction, hn::Sub(above, below), without_mean);
      };
      const Floats re = value(parts[0], parts[2], mean.re), im = value(parts[1], parts[3], mean.im);
      const Floats cosine =
          hn::Sub(hn::LoadU(d, carriers.cosines() + k - 1), hn::Load(d, carriers.cosines() + k));
      const Floats sine =
          hn::Sub(hn::LoadU(d, carriers.sines() + k - 1), hn::Load(d, carriers.sines() + k));
      re_cos = hn::MulAdd(re, cosine, re_cos);
      re_sin = hn::MulAdd(re, sine, re_sin);
      im_cos = hn::MulAdd(im, cosine, im_cos);
      im_sin = hn::MulAdd(im, sine, im_sin);
    }
    sums[lag].re += hn::GetLane(hn::SumOfLanes(d, hn::Add(re_cos, im_sin)));
    sums[lag].im += hn::GetLane(hn::SumOfLanes(d, hn::Sub(im_cos, re_sin)));
  }
}

}  // namespace widelane::gnss::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
