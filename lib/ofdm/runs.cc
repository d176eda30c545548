#include "widelane/ofdm/runs.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ofdm/runs.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "dsp/phasor-inl.h"
#include "kernel-inl.h"

HWY_BEFORE_NAMESPACE();
namespace widelane::ofdm::HWY_NAMESPACE {
using namespace widelane::HWY_NAMESPACE;
using dsp::HWY_NAMESPACE::rotate;

// Multiplies interleaved complex values by their weights and by `turn`. `values` counts floats.
void weigh(const float* in, const float* weights, Complex64 turn, float* out, size_t values) {
  const hn::ScalableTag<float> d;
  const auto cosine = hn::Set(d, turn.re), sine = hn::Set(d, turn.im);
  for (size_t i = 0; i < values; i += hn::Lanes(d)) {
    const auto weight = rotate(d, load_some(d, weights + i, values - i), cosine, sine);
    const auto v =
        rotate(d, load_some(d, in + i, values - i), hn::DupEven(weight), hn::DupOdd(weight));
    store_some(v, d, out + i, values - i);
  }
}

}  // namespace widelane::ofdm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace widelane::ofdm {

HWY_EXPORT(weigh);

void move_runs(const Complex64* in, Complex64* out, const Run* runs, size_t count,
               const Complex64* weights, double cycles) {
  const double angle = 2 * kPi * (cycles - floor(cycles));
  const Complex64 turn = angle == 0 ? Complex64{1, 0} : narrow({cos(angle), sin(angle)});
  for (const Run* run = runs; run < runs + count; ++run) {
    if (weights) {
      HWY_DYNAMIC_DISPATCH(weigh)(&in[run->from].re, &weights[run->from].re, turn, &out[run->to].re,
                                  2 * run->length);
    } else {
      std::memcpy(out + run->to, in + run->from, run->length * sizeof(Complex64));
    }
  }
}

}  // namespace widelane::ofdm
#endif
