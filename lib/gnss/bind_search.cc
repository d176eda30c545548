// The kernels of the search, as Python sees them.
#include "bindings.h"

#include "parallel.h"
#include "widelane/gnss/search.h"

namespace widelane {
namespace {
using namespace gnss;

// From cells [row][period][cell] to spectra [Doppler][row][period][frequency].
py::array spectra_of(const dsp::Fft& fft, const py::array& cells, const std::vector<double>& cycles,
                     double carrier_cycles, int threads) {
  require(cells.ndim() == 3 && cells.shape(2) == fft.size, "the cells have the wrong shape");
  const int rows = cells.shape(0), periods = cells.shape(1), bins = cycles.size();
  const size_t count = cells.size();
  const Complex64* in = memory<const Complex64>(cells, count);
  py::array_t<Complex64> spectra({bins, rows, periods, fft.size});
  Complex64* out = spectra.mutable_data();
  {
    py::gil_scoped_release released;
    parallel_for(bins, threads, [&](int bin, int) {
      const double code_gain = cycles[bin] / carrier_cycles;
      form_spectra(fft, {in, rows, periods, cycles[bin], code_gain, out + bin * count});
    });
  }
  return spectra;
}

// From spectra [bin][row][frequency] to power [code][bin][lag].
py::array power_of(const dsp::Fft& fft, const py::array& spectra, const py::array& codes,
                   int threads) {
  require(spectra.ndim() == 3 && spectra.shape(2) == fft.size && spectra.shape(1) > 0,
          "the spectra have the wrong shape");
  const int bins = spectra.shape(0), rows = spectra.shape(1), code_count = codes.shape(0);
  const size_t size = fft.size;
  const Complex64* in = memory<const Complex64>(spectra, spectra.size());
  const Complex64* by = memory<const Complex64>(codes, code_count * size);
  py::array_t<float> power({code_count, bins, fft.size});
  float* out = power.mutable_data();
  std::fill_n(out, power.size(), 0.f);
  {
    py::gil_scoped_release released;
    parallel_for(bins, threads, [&](int bin, int) {
      add_power(fft, {in + bin * size * rows, by, rows, code_count, out + bin * size, bins * size});
    });
  }
  return power;
}

// Fits each row of prompts [satellite][period], and returns the frequencies and the signs.
py::tuple fit_carriers(const py::array& prompts, int periods_per_bit, int threads) {
  require(periods_per_bit > 0, "a bit has no periods");
  const int count = prompts.shape(0), periods = prompts.shape(1);
  const Complex128* in = memory<const Complex128>(prompts, count * periods);
  py::array_t<double> frequencies(count), signs({count, periods});
  double *frequency = frequencies.mutable_data(), *sign = signs.mutable_data();
  parallel_for(count, threads, [&](int i, int) {
    frequency[i] = fit_carrier(in + i * periods, periods, periods_per_bit, sign + i * periods);
  });
  return py::make_tuple(frequencies, signs);
}

void bind_search(py::module_& module) {
  module.def("doppler_spectra", spectra_of);
  module.def("correlation_power", power_of);
  module.def("fit_carriers", fit_carriers);
}

}  // namespace
}  // namespace widelane
