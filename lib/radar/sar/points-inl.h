// Adds one pulse or subaperture image to a block of points. Included once for each target.
//
// The points are pixels, or with kPolar the samples of another subaperture image. The work goes in
// three passes over the block: where each point lies in the source, its carrier's phasor, and the
// interpolation. Sight, in geometry.h, explains the symbols.
#if defined(WIDELANE_RADAR_POINTS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef WIDELANE_RADAR_POINTS_INL_H_
#undef WIDELANE_RADAR_POINTS_INL_H_
#else
#define WIDELANE_RADAR_POINTS_INL_H_
#endif

#include <hwy/highway.h>

#include "radar/common/lanes-inl.h"
#include "widelane/radar/sar/project.h"

HWY_BEFORE_NAMESPACE();
namespace widelane::radar::HWY_NAMESPACE {

constexpr int kWidth = kRangeMultiple, kHeight = 16, kPoints = kWidth * kHeight;

// Each point's offset q = (x, y, z) and its w, and its sum so far.
struct alignas(64) Points {
  float x[kPoints], y[kPoints], z[kPoints], w[kPoints];
  float re[kPoints], im[kPoints];
  int count;
};

// Stores the cosine and sine of a phase, times any gain. The polynomials are least-squares fits
// over a whole turn, and their error is 75 dB down.
HWY_INLINE void put_phasor(V cycles, V gain, bool has_gain, float* cosine, float* sine) {
  const V x = hn::Sub(cycles, hn::Round(cycles)), xx = hn::Mul(x, x);
  V s = all(-56.036477f), c = all(45.619765f);
  for (float term : {77.908656f, -41.091038f, 6.278552f}) s = hn::MulAdd(s, xx, all(term));
  for (float term : {-82.390244f, 64.671366f, -19.730939f, 0.999959f}) {
    c = hn::MulAdd(c, xx, all(term));
  }
  s = hn::Mul(s, x);
  put(has_gain ? hn::Mul(c, gain) : c, cosine);
  put(has_gain ? hn::Mul(s, gain) : s, sine);
}

// Where a vector of points lies as seen from a source. `farther` is their range less the reference
// point's.
template <bool kPolar>
struct Lookup {
  V range, farther, bin, cycles;

  HWY_INLINE Lookup(const Sight& sight, const Points& points, int i) {
    const V w = get(points.w + i);
    V m = kPolar ? hn::Mul(w, all(sight.m_per_w))
                 : hn::MulAdd(get(points.z + i), all(sight.m_per_z), w);
    m = hn::MulAdd(get(points.x + i), all(sight.m_per_x), m);
    m = hn::MulAdd(get(points.y + i), all(sight.m_per_y), m);
    const V s = kPolar ? hn::Abs(hn::Add(all(sight.range), w)) : all(sight.range);
    range = hn::Sqrt(hn::Max(hn::MulAdd(s, s, m), all(1e-12f)));  // never zero
    const V x = hn::Div(m, hn::Add(s, range));
    farther = kPolar ? hn::Add(x, w) : x;
    bin = hn::MulAdd(farther, all(sight.bins_per_m), all(sight.bin));
    cycles = hn::MulAdd(x, all(sight.cycles_per_m), all(sight.cycles));
    if (kPolar) cycles = hn::MulAdd(w, all(sight.cycles_per_dr), cycles);
  }

  HWY_INLINE V cosine_change(const Sight& sight, const Points& points, int i) const {
    V sum = hn::Mul(get(points.x + i), all(sight.axis_x));
    sum = hn::MulAdd(get(points.y + i), all(sight.axis_y), sum);
    if (!kPolar) sum = hn::MulAdd(get(points.z + i), all(sight.axis_z), sum);
    return hn::Div(hn::NegMulAdd(farther, all(sight.cosine), sum), range);
  }
};

// Adds a value, turned by a phasor, to the points' sums.
HWY_INLINE void accumulate(V re, V im, V cosine, V sine, Points& points, int i) {
  put(hn::NegMulAdd(im, sine, hn::MulAdd(re, cosine, get(points.re + i))), points.re + i);
  put(hn::MulAdd(re, sine, hn::MulAdd(im, cosine, get(points.im + i))), points.im + i);
}

// A whole float plus `add`, as an index of at most `last`. A negative one, or a NaN, comes out as
// `last`, where a profile has zeros.
HWY_INLINE auto index_up_to(V whole, int add, int last) {
  const hn::RebindToSigned<D> di;
  const hn::RebindToUnsigned<D> du;
  const auto bits = hn::BitCast(di, hn::Add(whole, all(kToLowBits)));
  return hn::Min(hn::BitCast(du, hn::Add(bits, hn::Set(di, uint32_t(add) - kToLowBitsAsInteger))),
                 hn::Set(du, last));
}

// Adds a profile's values between each index and the next, turned by the phasors.
HWY_INLINE void add_profile(const Complex64* profile, const uint32_t* index, const float* fraction,
                            const float* cosine, const float* sine, int count, Points& points) {
  for (int i = 0; i < count; i += kLanes) {
    V a = pairs(profile, index + i), b = pairs(profile, index + i + 1);
    V c = pairs(profile, index + i + 2), d = pairs(profile, index + i + 3);
    transpose(a, b, c, d);
    const V t = get(fraction + i);
    accumulate(hn::MulAdd(hn::Sub(c, a), t, a), hn::MulAdd(hn::Sub(d, b), t, b), get(cosine + i),
               get(sine + i), points, i);
  }
}

template <bool kPolar, bool kBeam>
HWY_NOINLINE void add_pulse(const Sight sight, const Beam& beam, const Complex64* profile, int bins,
                            Points& points) {
  HWY_ALIGN uint32_t index[kPoints];
  // Until the second pass, `cosine` holds the phase and `sine` the antenna beam's weight.
  HWY_ALIGN float fraction[kPoints], cosine[kPoints], sine[kPoints];
  const float edge = kBeam ? beam.edge / beam.taper : 0, slope = kBeam ? 1 / beam.taper : 0;
  const int count = points.count;
  for (int i = 0; i < count; i += kLanes) {
    const Lookup<kPolar> seen(sight, points, i);
    const V whole = hn::Floor(seen.bin);
    hn::Store(index_up_to(whole, sight.whole_bin, bins - 2), hn::RebindToUnsigned<D>(), index + i);
    put(hn::Sub(seen.bin, whole), fraction + i);
    put(seen.cycles, cosine + i);
    if (kBeam) {
      const V off = hn::Abs(hn::Add(seen.cosine_change(sight, points, i), all(sight.beam)));
      const V t = hn::Min(hn::Max(hn::NegMulAdd(off, all(slope), all(edge)), all(0)), all(1));
      put(hn::Mul(hn::Mul(t, t), hn::NegMulAdd(t, all(2), all(3))), sine + i);
    }
  }
  for (int i = 0; i < count; i += kLanes) {
    // The next pulse will want much the same bins.
    HWY_UNROLL(1) for (int lane = 0; lane < kLanes; lane += 4) {
      __builtin_prefetch(profile + bins + index[i + lane]);
    }
    put_phasor(get(cosine + i), kBeam ? get(sine + i) : all(1), kBeam, cosine + i, sine + i);
  }
  add_profile(profile, index, fraction, cosine, sine, count, points);
}

// The interpolator's kTaps weights, at a fraction of the way between the two middle taps.
template <int kTaps>
HWY_INLINE void tap_weights(const Interpolator& interpolator, V fraction, V* weights) {
  constexpr int kHalf = kTaps / 2;
  if (kTaps == 2 && interpolator.takes_nearest) fraction = hn::Round(fraction);
  const V s = hn::Sub(fraction, all(0.5f)), ss = hn::Mul(s, s);
  for (int i = 0; i < kHalf; ++i) {
    V even = all(interpolator.even[i][kHalf - 1]), odd = all(interpolator.odd[i][kHalf - 1]);
    for (int power = kHalf - 2; power >= 0; --power) {
      even = hn::MulAdd(even, ss, all(interpolator.even[i][power]));
      odd = hn::MulAdd(odd, ss, all(interpolator.odd[i][power]));
    }
    weights[kHalf - 1 - i] = hn::NegMulAdd(s, odd, even);
    weights[kHalf + i] = hn::MulAdd(s, odd, even);
  }
}

// Interpolates across the beams for the points in one lane of every four. That leaves kTaps
// neighbouring ranges for each, in pairs.
template <int kTaps, int kLane>
HWY_INLINE void sum_beams(const Complex64* samples, int ranges, const uint32_t* index,
                          const V* weights, V (&sums)[kTaps / 2][4]) {
  for (int row = 0; row < kTaps; ++row, samples += ranges) {
    const V weight = hn::Broadcast<kLane>(weights[row]);
    for (int pair = 0; pair < kTaps / 2; ++pair) {
      const V v = pairs(samples + 2 * pair, index + kLane);
      sums[pair][kLane] = row ? hn::MulAdd(v, weight, sums[pair][kLane]) : hn::Mul(v, weight);
    }
  }
}

template <bool kPolar, int kTaps>
HWY_NOINLINE void add_image(const Sight sight, const Polar& image, float reference_z,
                            const Interpolator& interpolator, const Complex64* workspace,
                            Points& points) {
  const hn::RebindToUnsigned<D> du;
  HWY_ALIGN uint32_t index[kPoints];
  // `along` and `across` are the fractions in range and beam. `cosine` first holds the phase.
  HWY_ALIGN float along[kPoints], across[kPoints], cosine[kPoints], sine[kPoints];
  const int count = points.count;
  for (int i = 0; i < count; i += kLanes) {
    const Lookup<kPolar> seen(sight, points, i);
    const V beam = hn::MulAdd(seen.cosine_change(sight, points, i), all(sight.beams_per_cosine),
                              all(sight.beam));
    const V whole_bin = hn::Floor(seen.bin), whole_beam = hn::Floor(beam);
    const auto row =
        hn::Mul(index_up_to(whole_beam, 0, sight.beams - kTaps), hn::Set(du, sight.ranges));
    hn::Store(hn::Add(row, index_up_to(whole_bin, 0, sight.ranges - kTaps)), du, index + i);
    put(hn::Sub(seen.bin, whole_bin), along + i);
    put(hn::Sub(beam, whole_beam), across + i);
    put(seen.cycles, cosine + i);
  }
  for (int i = 0; i < count; i += kLanes) {
    V gain = all(image.gain);
    if constexpr (!kPolar) {  // A pixel weights each plane's image by its own height.
      for (int root = 0; root < image.degree; ++root) {
        gain = hn::Mul(gain, hn::Add(get(points.z + i), all(reference_z - image.roots[root])));
      }
    }
    put_phasor(get(cosine + i), gain, !kPolar, cosine + i, sine + i);
  }
  const Complex64* samples = workspace + sight.offset;
  for (int i = 0; i < count; i += kLanes) {
    V weights[kTaps], sums[kTaps / 2][4], re = all(0), im = all(0);
    tap_weights<kTaps>(interpolator, get(across + i), weights);
    sum_beams<kTaps, 0>(samples, sight.ranges, index + i, weights, sums);
    sum_beams<kTaps, 1>(samples, sight.ranges, index + i, weights, sums);
    sum_beams<kTaps, 2>(samples, sight.ranges, index + i, weights, sums);
    sum_beams<kTaps, 3>(samples, sight.ranges, index + i, weights, sums);
    tap_weights<kTaps>(interpolator, get(along + i), weights);
    for (int pair = 0; pair < kTaps / 2; ++pair) {
      V(&v)[4] = sums[pair];
      transpose(v[0], v[1], v[2], v[3]);
      re = hn::MulAdd(v[2], weights[2 * pair + 1], hn::MulAdd(v[0], weights[2 * pair], re));
      im = hn::MulAdd(v[3], weights[2 * pair + 1], hn::MulAdd(v[1], weights[2 * pair], im));
    }
    accumulate(re, im, get(cosine + i), get(sine + i), points, i);
  }
}

}  // namespace widelane::radar::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
