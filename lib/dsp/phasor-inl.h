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

// Taylor series of the half angle, then the double-angle rule. The error is below 1e-6.
template <class D, class V>
HWY_INLINE void phasor(D d, V cycles, V& cosine, V& sine) {
  const V x = hn::Mul(hn::Sub(cycles, hn::Round(cycles)), hn::Set(d, 3.14159265f));
  const V xx = hn::Mul(x, x);
  V s = hn::Set(d, -1.f / 39916800), c = hn::Set(d, 1.f / 479001600);
  for (float term : {1.f / 362880, -1.f / 5040, 1.f / 120, -1.f / 6, 1.f}) {
    s = hn::MulAdd(s, xx, hn::Set(d, term));
  }
  for (float term : {-1.f / 3628800, 1.f / 40320, -1.f / 720, 1.f / 24, -1.f / 2, 1.f}) {
    c = hn::MulAdd(c, xx, hn::Set(d, term));
  }
  s = hn::Mul(s, x);
  cosine = hn::NegMulAdd(s, s, hn::Mul(c, c));
  sine = hn::Mul(hn::Add(s, s), c);
}

// The product of interleaved complex values with (cosine + j sine), each given twice over.
template <class D, class V>
HWY_INLINE V rotate(D d, V value, V cosine, V sine) {
  return hn::MulAdd(value, cosine,
                    hn::Mul(hn::Reverse2(d, value), hn::OddEven(sine, hn::Neg(sine))));
}

}  // namespace widelane::dsp::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
