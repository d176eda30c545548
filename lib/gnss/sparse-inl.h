// Correlation with a code of few runs, as C/A is, each with a carrier of its own. Included once for
// each target.
#if defined(WIDELANE_GNSS_SPARSE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef WIDELANE_GNSS_SPARSE_INL_H_
#undef WIDELANE_GNSS_SPARSE_INL_H_
#else
#define WIDELANE_GNSS_SPARSE_INL_H_
#endif

#include "dsp/phasor-inl.h"
#include "gnss/prefix-inl.h"

HWY_BEFORE_NAMESPACE();
namespace widelane::gnss::HWY_NAMESPACE {

// Consecutive runs of one code. Whole vectors may be read beyond the last.
struct Runs {
  const float *edges, *signs;
  int count;

  Runs part(int first, int most) const {
    if (first >= count) return {};
    return {edges + first, signs + first, std::min(most, count - first)};
  }
};

constexpr int kMostRuns = 576;           // at a time, so that their arrays stay in the L1 cache
constexpr int kRunRow = kMostRuns + 16;  // with room for a whole vector more

// Whole numbers from 0 to 2^23, which adding that leaves in the low bits. ConvertTo() costs more.
template <class D>
HWY_INLINE auto as_integers(D d, hn::Vec<D> whole) {
  const hn::RebindToSigned<D> di;
  const auto shift = hn::Set(d, 1 << 23);
  return hn::BitCast(di, hn::Xor(hn::Add(whole, shift), shift));
}

// The carrier at the middle of each run, times its sign. It is zero before and after the runs.
class Carriers {
 public:
  HWY_INLINE Carriers(const Piece& piece, const Runs& runs) {
    const hn::ScalableTag<float> d;
    const auto first = hn::Set(d, piece.cycles), slope = hn::Set(d, piece.cycles_per_chip / 2);
    const int count = runs.count;
    const float *edges = runs.edges, *signs = runs.signs;
    for (int k = 0; k < count; k += hn::Lanes(d)) {
      const auto twice_middle = hn::Add(hn::LoadU(d, edges + k), hn::LoadU(d, edges + k + 1));
      hn::Vec<decltype(d)> cosine, sine;
      dsp::HWY_NAMESPACE::rough_phasor(d, hn::MulAdd(twice_middle, slope, first), cosine, sine);
      const auto sign = hn::LoadU(d, signs + k);
      hn::Store(hn::Mul(cosine, sign), d, rows_[0] + kLead + k);
      hn::Store(hn::Mul(sine, sign), d, rows_[1] + kLead + k);
    }
    for (float* row : rows_) {
      row[kLead - 1] = 0;
      hn::StoreU(hn::Zero(d), d, row + kLead + count);
    }
  }

  const float* cosines() const { return rows_[0] + kLead; }
  const float* sines() const { return rows_[1] + kLead; }

 private:
  static constexpr int kLead = 16;  // which keeps the rows aligned
  alignas(64) float rows_[2][kLead + kRunRow];
};

// At most kMostRuns runs placed in the block at kCount lags, ready for every group of elements.
template <int kCount>
struct PlacedRuns {
  // `width` is the floats in an entry of a table.
  HWY_INLINE PlacedRuns(const Piece& piece, const Runs& runs, int width)
      : carriers(piece, runs), count(runs.count) {
    const hn::ScalableTag<float> d;
    const hn::RebindToSigned<decltype(d)> di;
    using V = hn::Vec<decltype(d)>;
    const V low = hn::Set(d, piece.low), high = hn::Set(d, piece.high);
    const V samples_per_chip = hn::Set(d, piece.samples_per_chip);
    const float* edges = runs.edges;
    for (int lag = 0; lag < kCount; ++lag) {
      const V origin = hn::Set(d, piece.origin + (lag - kCount / 2) * piece.lag);
      const auto position = [&](int k) HWY_ATTR {
        const V at = hn::MulAdd(hn::LoadU(d, edges + k), samples_per_chip, origin);
        return hn::Min(hn::Max(at, low), high);
      };
      V area_cos = hn::Zero(d), area_sin = area_cos;
      for (int k = 0, end = count; k < end; k += hn::Lanes(d)) {
        const V to = position(k + 1), samples = hn::Sub(to, position(k)), whole = hn::Floor(to);
        hn::Store(hn::Sub(to, whole), d, fractions[lag] + k);
        hn::Store(as_integers(d, hn::Mul(whole, hn::Set(d, width))), di, entries[lag] + k);
        area_cos = hn::MulAdd(samples, hn::Load(d, carriers.cosines() + k), area_cos);
        area_sin = hn::MulAdd(samples, hn::Load(d, carriers.sines() + k), area_sin);
      }
      starts[lag] = hn::GetLane(position(0));
      areas[lag] = {hn::GetLane(hn::SumOfLanes(d, area_cos)),
                    hn::GetLane(hn::SumOfLanes(d, area_sin))};
    }
  }

  Carriers carriers;
  // A run ends `fractions` of the way from the table's entry at `entries` to the next.
  alignas(64) int32_t entries[kCount][kRunRow];
  alignas(64) float fractions[kCount][kRunRow];
  float starts[kCount];     // the position at which the first run starts
  Complex64 areas[kCount];  // the correlation with a constant of one, to take the mean out by
  int count;
};

// Adds with_cos - j with_sin, a correlation with the conjugate carrier, to sums[element * kCount].
template <int kCount, class D>
HWY_INLINE void add_sums(D d, hn::Vec<D> with_cos, hn::Vec<D> with_sin, int elements,
                         Complex64* sums) {
  constexpr int kWidth = hn::MaxLanes(D());
  alignas(32) float by_cos[kWidth], by_sin[kWidth];
  hn::Store(with_cos, d, by_cos);
  hn::Store(with_sin, d, by_sin);
  for (int e = 0; e < std::min(elements, kWidth / 2); ++e) {
    sums[e * kCount].re += by_cos[2 * e] + by_sin[2 * e + 1];
    sums[e * kCount].im += by_cos[2 * e + 1] - by_sin[2 * e];
  }
}

// Adds one group of elements' correlations to sums[element][lag]. A run's samples sum to the
// difference of the running sum at its two ends.
template <int kCount, class D>
HWY_INLINE void correlate_runs(D d, const float* table, int length, const PlacedRuns<kCount>& runs,
                               int elements, Complex64* sums) {
  constexpr size_t kWidth = hn::MaxLanes(D());
  using V = hn::Vec<D>;
  constexpr int kAheadRuns = 12;  // are fetched early, as the tables outgrow the second cache
  const V minus_mean = hn::Mul(hn::Load(d, table + length * kWidth), hn::Set(d, -1.f / length));
  V last[kCount], with_cos[kCount], with_sin[kCount];
  for (int lag = 0; lag < kCount; ++lag) {
    const int whole = int(runs.starts[lag]);
    last[lag] = interpolate(d, table, whole * kWidth, runs.starts[lag] - whole);
    with_cos[lag] = hn::Mul(minus_mean, hn::Set(d, runs.areas[lag].re));
    with_sin[lag] = hn::Mul(minus_mean, hn::Set(d, runs.areas[lag].im));
  }
  for (int k = 0; k < runs.count; ++k) {
    const int ahead = std::min(k + kAheadRuns, runs.count - 1);
    for (int lag = 0; lag < kCount; ++lag) {
      hwy::Prefetch(table + runs.entries[lag][ahead] + lag / kLate * kWidth);
    }
    const V cosine = hn::Set(d, runs.carriers.cosines()[k]);
    const V sine = hn::Set(d, runs.carriers.sines()[k]);
    HWY_UNROLL(3)
    for (int lag = 0; lag < kCount; ++lag) {
      const V next = interpolate(d, table, runs.entries[lag][k], runs.fractions[lag][k]);
      const V run = hn::Sub(next, last[lag]);
      with_cos[lag] = hn::MulAdd(run, cosine, with_cos[lag]);
      with_sin[lag] = hn::MulAdd(run, sine, with_sin[lag]);
      last[lag] = next;
    }
  }
  for (int lag = 0; lag < kCount; ++lag) {
    add_sums<kCount>(d, with_cos[lag], with_sin[lag], elements, sums + lag);
  }
}

}  // namespace widelane::gnss::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
