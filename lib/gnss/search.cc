// The steps on either side of the acquisition's inverse FFT, on the CPU.
#include "widelane/gnss/search.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "gnss/search.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "dsp/phasor-inl.h"
#include "kernel-inl.h"

HWY_BEFORE_NAMESPACE();
namespace widelane::gnss::HWY_NAMESPACE {
using namespace widelane::HWY_NAMESPACE;

// A row is `values` floats, which alternate between real and imaginary parts.
void multiply_values(const float* spectra, const float* code, size_t rows, size_t values,
                     float* out) {
  const hn::ScalableTag<float> d;
  for (size_t r = 0; r < rows; ++r, spectra += values, out += values) {
    for (size_t i = 0; i < values; i += hn::Lanes(d)) {
      const auto c = load_some(d, code + i, values - i), x = load_some(d, spectra + i, values - i);
      const auto product = dsp::HWY_NAMESPACE::rotate(d, x, hn::DupEven(c), hn::DupOdd(c));
      store_some(product, d, out + i, values - i);
    }
  }
}

// A row is `length` complex values. The squares of their two parts are summed over the rows apart,
// so that lanes are shuffled only once.
void power_values(const float* values, size_t rows, size_t length, float* sums) {
  const hn::ScalableTag<float> d;
  const size_t lanes = hn::Lanes(d);
  size_t k = 0;
  for (; k + lanes <= length; k += lanes) {
    auto low = hn::Zero(d), high = low;
    for (size_t r = 0; r < rows; ++r) {
      const float* at = values + 2 * (r * length + k);
      const auto a = hn::LoadU(d, at), b = hn::LoadU(d, at + lanes);
      low = hn::MulAdd(a, a, low);
      high = hn::MulAdd(b, b, high);
    }
    const auto power = hn::Add(hn::ConcatEven(d, high, low), hn::ConcatOdd(d, high, low));
    hn::StoreU(hn::Add(hn::LoadU(d, sums + k), power), d, sums + k);
  }
  for (; k < length; ++k) {
    for (size_t r = 0; r < rows; ++r) {
      const float* at = values + 2 * (r * length + k);
      sums[k] += at[0] * at[0] + at[1] * at[1];
    }
  }
}

}  // namespace widelane::gnss::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace widelane::gnss {

HWY_EXPORT(multiply_values);
HWY_EXPORT(power_values);

void multiply_rows(const Complex64* spectra, const Complex64* code, size_t rows, size_t length,
                   Complex64* out) {
  HWY_DYNAMIC_DISPATCH(multiply_values)(&spectra->re, &code->re, rows, 2 * length, &out->re);
}

void add_power(const Complex64* values, size_t rows, size_t length, float* sums) {
  HWY_DYNAMIC_DISPATCH(power_values)(&values->re, rows, length, sums);
}

}  // namespace widelane::gnss
#endif
