// The kernels of the simulator, as Python sees them.
#include "bindings.h"

#include "widelane/gnss/synthesis.h"

namespace widelane {
namespace {
using namespace gnss;

void synthesise(const py::array& rays, const py::array& codes, const py::array& symbols,
                const py::array& delays, const py::array& gains, const py::array& out,
                int threads) {
  const int segments = rays.shape(0), emitters = rays.shape(1), elements = out.shape(0);
  require(segments > 0 && out.shape(1) % segments == 0 && elements <= kMaxElements, "wrong shape");
  Synthesis job;
  job.elements = elements;
  job.emitters = emitters;
  job.segments = segments;
  job.segment_samples = out.shape(1) / segments;
  job.code_chips = codes.shape(1);
  job.symbol_count = symbols.shape(1);
  job.rays = memory<const Ray>(rays, segments * emitters);
  job.codes = memory<const float>(codes, emitters * codes.shape(1));
  job.symbols = memory<const float>(symbols, emitters * symbols.shape(1));
  job.delays = memory<const double>(delays, segments * emitters * elements);
  job.gains = memory<const Complex64>(gains, segments * emitters * elements);
  job.out = memory<Complex64>(out, out.size());
  for (int i = 0; i < segments * emitters; ++i) {
    const Ray& ray = job.rays[i];
    const double* own_delays = job.delays + i * elements;
    require(ray.chip_step > 0 && ray.chip_step <= kLargestChipStep, "too few samples a chip");
    for (int e = 0; e < elements; ++e) require(ray.chip >= own_delays[e], "delay is too long");
  }
  py::gil_scoped_release released;
  add_emitters(job, threads);
}

void bind_synthesis(py::module_& module) {
  PYBIND11_NUMPY_DTYPE(Ray, chip, chip_step, cycles, cycle_step);
  module.attr("RAY") = py::dtype::of<Ray>();
  module.def("add_emitters", synthesise);
}

}  // namespace
}  // namespace widelane
