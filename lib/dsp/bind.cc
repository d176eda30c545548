#include "bindings.h"

#include "widelane/dsp/fft.h"
#include "widelane/dsp/resample.h"
#include "widelane/dsp/streams.h"

namespace widelane {
namespace {

void mix(const py::array& samples, double cycles, double step) {
  const size_t count = samples.size();
  Complex64* x = memory<Complex64>(samples, count);
  py::gil_scoped_release released;
  dsp::mix(x, count, cycles, step);
}

void add_filtered(const py::array& samples, const py::array& taps, std::complex<float> gain,
                  const py::array& sums) {
  const size_t count = sums.size(), length = taps.size();
  const float* h = memory<const float>(taps, 1);
  const Complex64* x = memory<const Complex64>(samples, count + length - 1);
  Complex64* out = memory<Complex64>(sums, count);
  py::gil_scoped_release released;
  dsp::add_filtered(x, h, length, {gain.real(), gain.imag()}, out, count);
}

void fill_noise(const py::array& samples, float rms, uint32_t first_key, uint32_t second_key) {
  const size_t count = samples.size();
  Complex64* out = memory<Complex64>(samples, count);
  py::gil_scoped_release released;
  dsp::fill_noise(out, count, rms, first_key, second_key);
}

void quantise(const py::array& samples, int limit, const py::array& pairs) {
  const size_t count = samples.size();
  const Complex64* in = memory<const Complex64>(samples, count);
  int16_t* out = memory<int16_t>(pairs, 2 * count);
  py::gil_scoped_release released;
  dsp::quantise(&in->re, 2 * count, limit, out);
}

py::array integrate(const std::vector<py::array>& samples, double step, size_t count, int threads) {
  const Rows rows = to_rows(samples);
  require(step > 0 && rows.samples > 0 && count * step < rows.samples + 1.0, "too few samples");
  py::array_t<Complex64> sums({rows.size(), count});
  Complex64* out = sums.mutable_data();
  {
    py::gil_scoped_release released;
    dsp::integrate(rows, step, count, out, threads);
  }
  return sums;
}

void resample(const py::array& samples, const py::bytes& bytes, const py::array& table,
              const py::array& result, int threads) {
  const Rows row = to_rows({samples});
  const auto plan = from_bytes<dsp::Resampling>(bytes);
  const size_t rows = result.shape(0);
  constexpr double kSmallestStep = 0.01;  // far below any receiver's
  constexpr int kSpareSamples = 4;        // that the kernel may read beyond the filter's span
  const bool has_whole_vectors = plan.width % 4 == 0 && plan.taps % 8 == 0;
  require(has_whole_vectors && plan.step > kSmallestStep && plan.width > 0 && plan.period >= 0 &&
              plan.phases > 0 && plan.taps > 0 && threads > 0,
          "bad plan");
  const double last = plan.start + ((rows - 1.0) * plan.period + plan.width) * plan.step;
  require(plan.start >= plan.taps / 2 && last + plan.taps / 2 + kSpareSamples <= row.samples,
          "too few samples");
  const float* taps = memory<const float>(table, 2 * size_t(plan.phases + 1) * plan.taps);
  Complex64* out = memory<Complex64>(result, rows * plan.width);
  py::gil_scoped_release released;
  dsp::resample(row, plan, taps, out, int(rows), threads);
}

void transform(const dsp::Fft& fft, bool forward, const py::array& values,
               const py::array& result) {
  const size_t count = values.size();
  require(count % fft.size == 0, "the values are not whole rows");
  const Complex64* in = memory<const Complex64>(values, count);
  Complex64* out = memory<Complex64>(result, count);
  py::gil_scoped_release released;
  dsp::transform(fft, forward, in, out, count / fft.size);
}

}  // namespace

void bind_dsp(py::module_ module) {
  py::class_<dsp::Fft>(module, "Fft")
      .def(py::init<int>())
      .def_static("fits", dsp::Fft::fits)
      .def_static("lanes_in_use", dsp::Fft::lanes_in_use)
      .def("transform", transform);
  module.def("mix", mix);
  module.def("resample", resample);
  module.def("add_filtered", add_filtered);
  module.def("fill_noise", fill_noise);
  module.def("quantise", quantise);
  module.def("integrate", integrate);
}

}  // namespace widelane
