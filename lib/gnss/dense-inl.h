// Correlation with a code of very many runs, as L5's and those with BOC are. Included once for each
// target.
//
// There are so many runs that each must cost less than in sparse-inl.h. Early and late lie whole
// samples from prompt, so they share its weights, and the carrier is held over a stretch of runs.
//
// A stretch is summed by parts: the running sum is read once at each run's end, and weighted by the
// step that the code takes there. What is left over is its value at the stretch's two ends.
#if defined(WIDELANE_GNSS_DENSE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef WIDELANE_GNSS_DENSE_INL_H_
#undef WIDELANE_GNSS_DENSE_INL_H_
#else
#define WIDELANE_GNSS_DENSE_INL_H_
#endif

#include "gnss/sparse-inl.h"

HWY_BEFORE_NAMESPACE();
namespace widelane::gnss::HWY_NAMESPACE {

// From prompt to early or late: a tenth of a chip of L1 at the highest rate.
constexpr int kMostLagSamples = 10;

// Takes the block's mean out of a table. That brings its last entry to zero, and the entries on
// either side are zeroed too, as early and late reach beyond the block.
template <class D>
void remove_mean(D d, int length, float* table) {
  constexpr int kWidth = hn::MaxLanes(D());
  const auto mean = hn::Mul(hn::Load(d, table + length * kWidth), hn::Set(d, 1.f / length));
  for (int n = 1; n < length; ++n) {
    float* entry = table + n * kWidth;
    hn::Store(hn::NegMulAdd(hn::Set(d, float(n)), mean, hn::Load(d, entry)), d, entry);
  }
  for (int n = 0; n <= kMostLagSamples + 1; ++n) {
    hn::Store(hn::Zero(d), d, table + (length + n) * kWidth);
    if (n <= kMostLagSamples) hn::Store(hn::Zero(d), d, table - n * kWidth);
  }
}

// A part of a replica placed in the block, ready for every group of elements.
struct Stretches {
  static constexpr int kMost = 16;  // so that their carriers fill whole vectors

  // Places `runs` runs, which start at `edges`. `width` is the floats in an entry of a table.
  Stretches(const Piece& piece, const float* edges, const float* signs, int runs, int runs_each,
            int width) {
    const hn::ScalableTag<float> d;
    const hn::RebindToSigned<decltype(d)> di;
    const auto position = [&](int k) {
      const auto at = hn::MulAdd(hn::LoadU(d, edges + k), hn::Set(d, piece.samples_per_chip),
                                 hn::Set(d, piece.origin));
      return hn::Min(hn::Max(at, hn::Set(d, piece.low)), hn::Set(d, piece.high));
    };
    start = hn::GetLane(position(0));
    for (int k = 0; k < runs; k += hn::Lanes(d)) {
      const auto at = position(k + 1), whole = hn::Floor(at), fraction = hn::Sub(at, whole);
      const auto step = hn::Sub(hn::LoadU(d, signs + k), hn::LoadU(d, signs + k + 1));
      const auto share = hn::Mul(step, fraction);
      hn::Store(as_integers(d, hn::Mul(whole, hn::Set(d, float(width)))), di, entries + k);
      hn::Store(fraction, d, fractions + k);
      hn::Store(share, d, above + k);
      hn::Store(hn::Sub(step, share), d, below + k);
    }
    // The carrier at the middle of each stretch. Its phase is kept in `cosines` at first.
    for (int s = 0; s < kMost; ++s) {
      const float from = edges[std::min(s * runs_each, runs)];
      const float to = edges[std::min((s + 1) * runs_each, runs)];
      cosines[s] = piece.cycles + (from + to) * (piece.cycles_per_chip / 2);
    }
    for (int s = 0; s < kMost; s += hn::Lanes(d)) {
      hn::Vec<decltype(d)> cosine, sine;
      dsp::HWY_NAMESPACE::phasor(d, hn::Load(d, cosines + s), cosine, sine);
      hn::Store(cosine, d, cosines + s);
      hn::Store(sine, d, sines + s);
    }
  }

  // Each run ends `fractions` of the way from the table's entry at `entries` to the next. The
  // code's step there is shared between the two as the weights `below` and `above`.
  alignas(64) int32_t entries[kRunRow];
  alignas(64) float fractions[kRunRow], below[kRunRow], above[kRunRow];
  alignas(64) float cosines[kMost], sines[kMost];
  float start;  // the position at which the first run starts
};

// Adds one group of elements' correlations to sums[element][lag], for kCount lags. The table
// must have been through remove_mean(). Lags that are adjacent, one sample apart, share loads.
template <int kCount, bool kAdjacent, class D>
HWY_INLINE void correlate_stretches(D d, const float* table, const Stretches& laid,
                                    const float* signs, int runs, int runs_each, int lag_samples,
                                    int elements, Complex64* sums) {
  constexpr int kWidth = hn::MaxLanes(D());
  constexpr int kAheadFloats = 512;  // are fetched early, as wide tables outgrow the second cache
  // One lag has too few sums for their additions to overlap, so alternate runs then have their own.
  constexpr int kApart = kCount == 1 ? 2 : 1;
  using V = hn::Vec<D>;
  const int apart = (kAdjacent ? 1 : lag_samples) * kWidth;
  table -= kCount / 2 * apart;  // to the earliest lag
  V boundary[kCount];  // the running sum where a stretch starts, times the code's sign there
  V with_cos[kCount], with_sin[kCount];
  for (int lag = 0; lag < kCount; ++lag) {
    const int whole = int(laid.start);
    const V value = interpolate(d, table, whole * kWidth + lag * apart, laid.start - whole);
    boundary[lag] = hn::Mul(value, hn::Set(d, signs[0]));
    with_cos[lag] = with_sin[lag] = hn::Zero(d);
  }
  for (int s = 0, k = 0; k < runs; ++s) {
    const int end = std::min(k + runs_each, runs);
    V low[kApart][kCount], high[kApart][kCount];
    for (int i = 0; i < kApart; ++i) {
      for (int lag = 0; lag < kCount; ++lag) low[i][lag] = high[i][lag] = hn::Zero(d);
    }
    const auto add_edge = [&](int i) {
      const float* at = table + laid.entries[k];
      if (kCount > 1 && kWidth == 8) hwy::Prefetch(at + kAheadFloats);
      const V below = hn::Set(d, laid.below[k]), above = hn::Set(d, laid.above[k]);
      HWY_UNROLL(3)
      for (int lag = 0; lag < kCount; ++lag) {
        low[i][lag] = hn::MulAdd(hn::Load(d, at + lag * apart), below, low[i][lag]);
        high[i][lag] = hn::MulAdd(hn::Load(d, at + lag * apart + kWidth), above, high[i][lag]);
      }
      ++k;
    };
    while (k + 2 <= end) {
      add_edge(0);
      add_edge(kApart - 1);
    }
    if (k < end) add_edge(0);
    HWY_UNROLL(3)
    for (int lag = 0; lag < kCount; ++lag) {
      const V value =
          interpolate(d, table, laid.entries[k - 1] + lag * apart, laid.fractions[k - 1]);
      const V next = hn::Mul(value, hn::Set(d, signs[k]));
      V sum = hn::Sub(next, boundary[lag]);
      for (int i = 0; i < kApart; ++i) sum = hn::Add(sum, hn::Add(low[i][lag], high[i][lag]));
      with_cos[lag] = hn::MulAdd(sum, hn::Set(d, laid.cosines[s]), with_cos[lag]);
      with_sin[lag] = hn::MulAdd(sum, hn::Set(d, laid.sines[s]), with_sin[lag]);
      boundary[lag] = next;
    }
  }
  for (int lag = 0; lag < kCount; ++lag) {
    add_sums<kCount>(d, with_cos[lag], with_sin[lag], elements, sums + lag);
  }
}

}  // namespace widelane::gnss::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
