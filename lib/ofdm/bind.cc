#include "bindings.h"

#include "widelane/ofdm/runs.h"

namespace widelane {
namespace {

// `table` has a row of from, to and length for each run. Row r turns by cycles + r * step.
void move_runs(const py::array& source, const py::array& target, const py::array& table,
               const std::optional<py::array>& factors, double cycles, double step) {
  require(source.ndim() == 2 && target.ndim() == 2, "samples must be in rows");
  const Int64 rows = source.shape(0), in_width = source.shape(1), out_width = target.shape(1);
  const Complex64* in = memory<const Complex64>(source, rows * in_width);
  Complex64* out = memory<Complex64>(target, rows * out_width);
  const Complex64* weights = factors ? memory<const Complex64>(*factors, in_width) : nullptr;
  std::vector<ofdm::Run> runs(table.size() / 3);
  const int64_t* entry = memory<const int64_t>(table, 0);
  for (ofdm::Run& run : runs) {
    run = {entry[0], entry[1], entry[2]};
    entry += 3;
    const bool fits_input = run.from >= 0 && run.from + run.length <= in_width;
    const bool fits_output = run.to >= 0 && run.to + run.length <= out_width;
    require(run.length >= 0 && fits_input && fits_output, "a run lies outside its row");
  }
  py::gil_scoped_release released;
  for (Int64 r = 0; r < rows; ++r) {
    ofdm::move_runs(in + r * in_width, out + r * out_width, runs.data(), runs.size(), weights,
                    cycles + r * step);
  }
}

}  // namespace

void bind_ofdm(py::module_ module) { module.def("move_runs", move_runs); }

}  // namespace widelane
