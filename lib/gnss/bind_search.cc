// The kernels of the search, as Python sees them.
#include "bindings.h"

#include "parallel.h"
#include "widelane/gnss/search.h"

namespace widelane {
namespace {
using namespace gnss;

void multiply(const py::array& spectra, const py::array& code, const py::array& products) {
  const size_t rows = spectra.shape(0), length = spectra.shape(1);
  const Complex64* x = memory<const Complex64>(spectra, rows * length);
  const Complex64* c = memory<const Complex64>(code, length);
  Complex64* out = memory<Complex64>(products, rows * length);
  multiply_rows(x, c, rows, length, out);  // too brief to be worth releasing the GIL
}

void power_of(const py::array& values, const py::array& sums) {
  const size_t rows = values.shape(0), length = values.shape(1);
  add_power(memory<const Complex64>(values, rows * length), rows, length,
            memory<float>(sums, length));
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
  module.def("multiply_rows", multiply);
  module.def("add_power", power_of);
  module.def("fit_carriers", fit_carriers);
}

}  // namespace
}  // namespace widelane
