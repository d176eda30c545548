// Correlation with a code of about two samples a chip, such as L5's. Included once for each target.
//
// There are so many runs that each must cost less than in track.cc. Early and late lie one sample
// from prompt, so they share its weights, and the carrier is held over a stretch of runs.
#if defined(WIDELANE_GNSS_DENSE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef WIDELANE_GNSS_DENSE_INL_H_
#undef WIDELANE_GNSS_DENSE_INL_H_
#else
#define WIDELANE_GNSS_DENSE_INL_H_
#endif

#include "dsp/phasor-inl.h"
#include "gnss/prefix-inl.h"

HWY_BEFORE_NAMESPACE();
namespace widelane::gnss::HWY_NAMESPACE {

// Takes the block's mean out of a table, and zeroes the entry before its first.
template <class D>
void remove_mean(D d, int length, float* table) {
  constexpr int kWidth = hn::MaxLanes(D());
  const auto mean = hn::Mul(hn::Load(d, table + length * kWidth), hn::Set(d, 1.f / length));
  for (int n = 1; n < length; ++n) {
    float* entry = table + n * kWidth;
    hn::Store(hn::NegMulAdd(hn::Set(d, float(n)), mean, hn::Load(d, entry)), d, entry);
  }
  for (int n : {-1, length, length + 1}) hn::Store(hn::Zero(d), d, table + n * kWidth);
}

// Up to kMost stretches of `each` runs. The edge that ends a run weights two entries of a table.
struct Stretches {
  static constexpr int kRuns = 512, kMost = 16, kRow = kRuns + 32;

  Stretches(const Piece& piece, const float* edges, const float* signs, int runs, int each,
            int width) {
    const hn::ScalableTag<float> d;
    const hn::RebindToSigned<decltype(d)> di;
    const auto place = [&](int k) {
      const auto at = hn::MulAdd(hn::LoadU(d, edges + k), hn::Set(d, piece.samples_per_chip),
                                 hn::Set(d, piece.origin));
      return hn::Min(hn::Max(at, hn::Set(d, piece.low)), hn::Set(d, piece.high));
    };
    first = hn::GetLane(place(0));
    for (int k = 0; k < runs; k += hn::Lanes(d)) {
      const auto at = place(k + 1), whole = hn::Floor(at), fraction = hn::Sub(at, whole);
      const auto step = hn::Sub(hn::LoadU(d, signs + k), hn::LoadU(d, signs + k + 1));
      const auto share = hn::Mul(step, fraction);
      hn::Store(hn::ConvertTo(di, hn::Mul(whole, hn::Set(d, float(width)))), di, entries + k);
      hn::Store(fraction, d, fractions + k);
      hn::Store(share, d, above + k);
      hn::Store(hn::Sub(step, share), d, below + k);
    }
    for (int s = 0; s < kMost; ++s) {
      const float middle = edges[std::min(s * each, runs)] + edges[std::min((s + 1) * each, runs)];
      cosines[s] = piece.cycles + middle * (piece.cycles_per_chip / 2);
    }
    for (int s = 0; s < kMost; s += hn::Lanes(d)) {
      hn::Vec<decltype(d)> cosine, sine;
      dsp::HWY_NAMESPACE::phasor(d, hn::Load(d, cosines + s), cosine, sine);
      hn::Store(cosine, d, cosines + s);
      hn::Store(sine, d, sines + s);
    }
  }

  alignas(64) int32_t entries[kRow];
  alignas(64) float fractions[kRow], below[kRow], above[kRow], cosines[kMost], sines[kMost];
  float first;  // the position at which the first run starts
};

// Adds a correlation's parts with the carrier's cosine and sine to sums[element * kCount].
template <int kCount, class D>
HWY_INLINE void add_sums(D d, hn::Vec<D> with_cos, hn::Vec<D> with_sin, int elements,
                         Complex64* sums) {
  constexpr int kWidth = hn::MaxLanes(D());
  alignas(32) float c[kWidth], n[kWidth];
  hn::Store(with_cos, d, c);
  hn::Store(with_sin, d, n);
  for (int e = 0; e < std::min(elements, kWidth / 2); ++e) {
    sums[e * kCount].re += c[2 * e] + n[2 * e + 1];
    sums[e * kCount].im += c[2 * e + 1] - n[2 * e];
  }
}

// Adds one group of elements' correlations to sums[element][lag]. The table has no mean.
template <int kCount, class D>
HWY_INLINE void correlate_stretches(D d, const float* table, const Stretches& laid,
                                    const float* signs, int runs, int each, int elements,
                                    Complex64* sums) {
  constexpr int kWidth = hn::MaxLanes(D()), kApart = kCount == 1 ? 2 : 1;
  using V = hn::Vec<D>;
  table -= kCount / 2 * kWidth;
  V boundary[kCount], with_cos[kCount], with_sin[kCount];
  for (int lag = 0; lag < kCount; ++lag) {
    const int whole = int(laid.first);
    const V value = interpolate(d, table, (whole + lag) * kWidth, laid.first - whole);
    boundary[lag] = hn::Mul(value, hn::Set(d, signs[0]));
    with_cos[lag] = with_sin[lag] = hn::Zero(d);
  }
  for (int s = 0, k = 0; k < runs; ++s) {
    const int end = std::min(k + each, runs);
    V low[kApart][kCount], high[kApart][kCount];  // kept apart, so that additions overlap
    for (int i = 0; i < kApart; ++i) {
      for (int lag = 0; lag < kCount; ++lag) low[i][lag] = high[i][lag] = hn::Zero(d);
    }
    const auto add_edge = [&](int i) {
      const float* at = table + laid.entries[k];
      const V below = hn::Set(d, laid.below[k]), above = hn::Set(d, laid.above[k]);
      HWY_UNROLL(3)
      for (int lag = 0; lag < kCount; ++lag) {
        low[i][lag] = hn::MulAdd(hn::Load(d, at + lag * kWidth), below, low[i][lag]);
        high[i][lag] = hn::MulAdd(hn::Load(d, at + (lag + 1) * kWidth), above, high[i][lag]);
      }
      ++k;
    };
    while (k + 2 <= end) add_edge(0), add_edge(kApart - 1);
    if (k < end) add_edge(0);
    HWY_UNROLL(3)
    for (int lag = 0; lag < kCount; ++lag) {
      const V value =
          interpolate(d, table, laid.entries[k - 1] + lag * kWidth, laid.fractions[k - 1]);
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
