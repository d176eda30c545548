// The acquisition's transforms on the CPU, each joined with the steps on either side of it.
#include "widelane/gnss/search.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "gnss/search.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "dsp/fft-inl.h"
#include "dsp/phasor-inl.h"

HWY_BEFORE_NAMESPACE();
namespace widelane::gnss::HWY_NAMESPACE {
using namespace dsp::HWY_NAMESPACE;

// Spectra of so many bytes stay in the second cache while every code is tried on them.
constexpr size_t kBatchBytes = 160 << 10;

// exp(2 pi j cycles n) for kLanes values of n from `first` on, in the order of load_values().
HWY_INLINE Values turning(float cycles, int first) {
  HWY_ALIGN float order[kLanes];
  for (int lane = 0; lane < kLanes; ++lane) order[lane] = value_in_lane(lane);
  const FloatTag d;
  const Floats n = hn::Add(hn::Load(d, order), hn::Set(d, first));
  Values turn;
  phasor(d, hn::Mul(n, hn::Set(d, cycles)), turn.re, turn.im);
  return turn;
}

void transform_cells(const dsp::Fft& fft, const SpectraJob& job) {
  const int size = fft.size;
  const Transformer transformer(fft);
  std::vector<float> carrier(2 * size), drift(2 * size);
  for (int n = 0; n < size; n += kLanes) {
    store_parts(turning(-job.cycles / size, n), carrier.data(), n / kLanes);
  }
  for (int period = 0; period < job.periods; ++period) {
    for (int k = 0; k < size; k += kLanes) {
      const int harmonic = k < size / 2 ? k : k - size;
      store_parts(turning(-job.code_gain * period, harmonic), drift.data(), k / kLanes);
    }
    for (int row = 0; row < job.rows; ++row) {
      const size_t first = (size_t(row) * job.periods + period) * size;
      const Complex64* cells = job.cells + first;
      Complex64* out = job.spectra + first;
      transformer.run(
          [cells, turns = carrier.data()](unsigned n)
              HWY_ATTR { return load_values(cells + n) * load_parts(turns, n / kLanes); },
          [out, turns = drift.data()](unsigned k, Values x)
              HWY_ATTR { store_values(x * load_parts(turns, k / kLanes), out + k); });
    }
  }
}

// Copies values as load_parts() takes them.
HWY_INLINE void part(const Complex64* values, size_t count, float* out) {
  for (size_t i = 0; i < count; i += kLanes) store_parts(load_values(values + i), out, i / kLanes);
}

void correlate_rows(const dsp::Fft& fft, const PowerJob& job) {
  const FloatTag d;
  const size_t size = fft.size;
  const int batch = std::clamp<int>(kBatchBytes / (size * sizeof(Complex64)), 1, job.rows);
  const Transformer transformer(fft);
  const auto spectra = hwy::AllocateAligned<float>(2 * batch * size);
  for (int first = 0; first < job.rows; first += batch) {
    const int rows = std::min(batch, job.rows - first);
    part(job.spectra + first * size, rows * size, spectra.get());
    for (int index = 0; index < job.code_count; ++index) {
      const Complex64* code = job.codes + index * size;
      float* sums = job.power + index * job.code_pitch;
      for (int row = 0; row < rows; ++row) {
        // Swapped parts make it the inverse, and the power does not need them swapped back.
        transformer.run<true>(
            [code, spectrum = spectra.get() + 2 * row * size](unsigned n) HWY_ATTR {
              return swap_parts(load_parts(spectrum, n / kLanes) * load_values(code + n));
            },
            [d, sums](int lag, Values x) HWY_ATTR {
              const Floats sum = hn::MulAdd(x.re, x.re, hn::LoadU(d, sums + lag));
              hn::StoreU(hn::MulAdd(x.im, x.im, sum), d, sums + lag);
            });
      }
    }
  }
}

}  // namespace widelane::gnss::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace widelane::gnss {

HWY_EXPORT(transform_cells);
HWY_EXPORT(correlate_rows);

void form_spectra(const dsp::Fft& fft, const SpectraJob& job) {
  HWY_DYNAMIC_DISPATCH(transform_cells)(fft, job);
}

void add_power(const dsp::Fft& fft, const PowerJob& job) {
  HWY_DYNAMIC_DISPATCH(correlate_rows)(fft, job);
}

}  // namespace widelane::gnss
#endif
