// The Python bindings of the array kernels: _widelane.array.
#include "bindings.h"

#include "widelane/array/beams.h"
#include "widelane/array/solve.h"

namespace widelane {
namespace {

py::array sum_covariance(const std::vector<py::array>& samples) {
  const Rows rows = to_rows(samples);
  py::array_t<Complex128> sum({rows.size(), rows.size()});
  Complex128* out = sum.mutable_data();
  {
    py::gil_scoped_release released;
    array::covariance(rows, out);
  }
  return sum;
}

void beamform(const std::vector<py::array>& samples, const py::array& weights,
              const std::vector<py::array>& beams) {
  const Rows rows = to_rows(samples);
  const Complex64* w = memory<const Complex64>(weights, beams.size() * rows.size());
  std::vector<Complex64*> outputs;
  for (const py::array& beam : beams) outputs.push_back(memory<Complex64>(beam, rows.samples));
  py::gil_scoped_release released;
  array::beamform(rows, w, outputs.size(), outputs.data());
}

int elements_of(const py::array& covariance) {
  require(covariance.shape(0) <= kMaxElements, "too many elements");
  return covariance.shape(0);
}

py::array invert(const py::array& covariance, double load) {
  const int n = elements_of(covariance);
  py::array_t<Complex128> inverse({n, n});
  array::invert(memory<const Complex128>(covariance, n * n), n, load, inverse.mutable_data());
  return inverse;
}

// Takes `steps` of Applebaum's iteration for each beam, updating `weights` in place.
void applebaum(const py::array& covariance, const py::array& steering, const py::array& weights,
               int steps) {
  const int n = elements_of(covariance), beams = steering.shape(0);
  const Complex128* r = memory<const Complex128>(covariance, n * n);
  const Complex128* a = memory<const Complex128>(steering, beams * n);
  Complex128* w = memory<Complex128>(weights, beams * n);
  for (int b = 0; b < beams; ++b) {
    for (int step = 0; step < steps; ++step) array::applebaum_step(r, a + b * n, n, w + b * n);
  }
}

}  // namespace

void bind_array(py::module_ module) {
  module.def("covariance", sum_covariance);
  module.def("beamform", beamform);
  module.def("invert", invert);
  module.def("applebaum", applebaum);
}

}  // namespace widelane
