// What is measured from the correlators' records, as Python sees it.
#include "bindings.h"

#include "widelane/gnss/measuring/bit_edges.h"
#include "widelane/gnss/measuring/breaks.h"
#include "widelane/gnss/measuring/measures.h"

namespace widelane {
namespace {
using namespace gnss;

// Adds the records from sample `first` to `end`. Returns whether any of them lies in a gap.
bool inspect(BreakDetector& detector, const std::vector<py::array>& runs, Int64 first, Int64 end) {
  bool has_gap = false;
  for (const py::array& run : runs) {
    const Records all = to_records(run);
    const Record *from = all.first_from(first), *to = all.first_from(end);
    if (from >= to) continue;
    detector.add(from, to - from);
    has_gap |=
        std::any_of(from, to, [](const Record& each) { return !each.data.re && !each.data.im; });
  }
  return has_gap;
}

void bind_measuring(py::module_& module) {
  py::class_<Breaks>(module, "Breaks")
      .def_readonly("turned_at", &Breaks::turned_at)
      .def_readonly("suspect_at", &Breaks::suspect_at)
      .def_readonly("vanished_at", &Breaks::vanished_at);
  py::class_<BreakDetector>(module, "BreakDetector")
      .def(py::init<double, double>())
      .def("inspect", inspect)
      .def("find", &BreakDetector::find);
  py::class_<BitEdges>(module, "BitEdges")
      .def(py::init())
      .def("take",
           [](BitEdges& edges, const py::array& prompts, int periods) {
             require(periods > 0, "a bit has no periods");
             const int count = prompts.size() / periods;
             return py::bytes(edges.take(memory<const float>(prompts, 0), count, periods));
           })
      .def("have_moved", &BitEdges::have_moved);

  const auto as_tuple = [](const std::optional<Peak>& peak) -> py::object {
    if (!peak) return py::none();
    return py::make_tuple(peak->lag, std::complex(peak->shape.re, peak->shape.im), peak->sigma);
  };
  module.def("measure_peak", [=](const py::array& records, double peak_slope) {
    return as_tuple(measure_peak(to_records(records), peak_slope));
  });
  module.def("measure_epoch",
             [=](const py::array& recent, const py::array& ahead, double after_periods,
                 double period_s, double peak_slope) -> py::object {
               const auto measures = measure_epoch(to_records(recent), to_records(ahead),
                                                   after_periods, period_s, peak_slope);
               if (!measures) return py::none();
               const auto& [steady, quick, peak] = *measures;
               return py::make_tuple(std::pair(steady.hz, steady.sigma_hz),
                                     std::pair(quick.hz, quick.sigma_hz), as_tuple(peak));
             });
}

}  // namespace
}  // namespace widelane
