// The kernels of the filters in front of the correlators, as Python sees them.
#include "bindings.h"

#include "widelane/gnss/spacetime.h"

namespace widelane {
namespace {
using namespace gnss;

void filter(const py::array& setups, const std::vector<py::array>& samples, int length,
            const py::array& history, const py::array& statistics, const py::array& out,
            int threads) {
  const FilterSetup setup = *memory<const FilterSetup>(setups, 1);
  const Rows rows = to_rows(samples);
  const int n = rows.size();
  require(n == setup.elements && n <= kMaxElements, "wrong number of elements");
  require(setup.taps > 0 && setup.taps <= kMaxTaps && setup.chip_samples > 0 && threads > 0,
          "wrong setup");
  require(length > 0 && rows.samples > 0 && rows.samples % length == 0, "wrong block length");
  require(out.ndim() == 2 && size_t(out.shape(1)) >= rows.samples, "the output is too short");
  const int blocks = rows.samples / length;
  const size_t size = filter_statistics_size(n * setup.taps), pitch = out.shape(1);
  FilterJob job;
  job.setup = setup;
  job.length = length;
  job.blocks = blocks;
  job.threads = threads;
  job.history = memory<Complex64>(history, n * kMaxTaps);
  job.statistics = memory<Complex128>(statistics, (kWindowBlocks - 1 + blocks) * size);
  job.out = memory<Complex64>(out, n * pitch);
  job.pitch = pitch;
  py::gil_scoped_release released;
  filter_blocks(rows, job);
}

void bind_filter(py::module_& module) {
  PYBIND11_NUMPY_DTYPE(FilterSetup, half_spacing, delays, elements, taps, chip_samples, blanking);
  module.attr("FILTER_SETUP") = py::dtype::of<FilterSetup>();
  module.attr("MAX_TAPS") = kMaxTaps;
  module.attr("MAX_DIMENSIONS") = kMaxDimensions;
  module.attr("SNAPSHOTS") = kSnapshots;
  module.attr("SEGMENT") = kSegment;
  module.def("filter_work_size", filter_work_size);
  module.def("filter", filter, py::arg("setup"), py::arg("samples"), py::arg("length"),
             py::arg("history"), py::arg("statistics"), py::arg("out"), py::arg("threads"));
}

}  // namespace
}  // namespace widelane
