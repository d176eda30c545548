// Cosine and sine of a phase in cycles. Included once for each target.
#if defined(WIDELANE_DSP_PHASOR_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef WIDELANE_DSP_PHASOR_INL_H_
#undef WIDELANE_DSP_PHASOR_INL_H_
#else
#define WIDELANE_DSP_PHASOR_INL_H_
#endif

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace widelane::dsp::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// Sums the Taylor series of half the angle, which is within pi / 2 of zero, and then applies the
// double-angle rules. The terms are 1 / n!, the highest first. The error is below 1e-6.
template <class D, class V>
HWY_INLINE void phasor(D d, V cycles, V& cosine, V& sine) {
  const V half_angle = hn::Mul(hn::Sub(cycles, hn::Round(cycles)), hn::Set(d, 3.14159265f));
  const V squared = hn::Mul(half_angle, half_angle);
  V half_sine = hn::Set(d, -1.f / 39916800), half_cosine = hn::Set(d, 1.f / 479001600);
  for (float term : {1.f / 362880, -1.f / 5040, 1.f / 120, -1.f / 6, 1.f}) {
    half_sine = hn::MulAdd(half_sine, squared, hn::Set(d, term));
  }
  for (float term : {-1.f / 3628800, 1.f / 40320, -1.f / 720, 1.f / 24, -1.f / 2, 1.f}) {
    half_cosine = hn::MulAdd(half_cosine, squared, hn::Set(d, term));
  }
  half_sine = hn::Mul(half_sine, half_angle);
  cosine = hn::NegMulAdd(half_sine, half_sine, hn::Mul(half_cosine, half_cosine));
  sine = hn::Mul(hn::Add(half_sine, half_sine), half_cosine);
}

// The same to within 5e-5, by the polynomials of least error. That will do for a replica.
template <class D, class V>
HWY_INLINE void rough_phasor(D d, V cycles, V& cosine, V& sine) {
  const V turn = hn::Sub(cycles, hn::Round(cycles)), squared = hn::Mul(turn, turn);
  sine = hn::Set(d, 32.78139f);
  cosine = hn::Set(d, 45.64654f);
  for (float term : {-74.478f, 81.36681f, -41.33121f, 6.283056f})
    sine = hn::MulAdd(sine, squared, hn::Set(d, term));
  for (float term : {-82.40354f, 64.67343f, -19.73104f, 0.9999598f})
    cosine = hn::MulAdd(cosine, squared, hn::Set(d, term));
  sine = hn::Mul(sine, turn);
}

// Multiplies interleaved I, Q pairs by (cosine + j sine). Those two are each given in both lanes of
// a pair.
template <class D, class V>
HWY_INLINE V rotate(D d, V value, V cosine, V sine) {
  return hn::MulAdd(value, cosine,
                    hn::Mul(hn::Reverse2(d, value), hn::OddEven(sine, hn::Neg(sine))));
}

}  // namespace widelane::dsp::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
