#include "bindings.h"

#include "widelane/radar/mmwave/migrate.h"

namespace widelane {
namespace {
using namespace radar;

// Takes in the line of sweeps at one x, as take_in() describes.
bool take_line(const py::bytes& record, const py::array& scan, const py::array& background,
               const py::array& gains, float x_weight, const py::array& y_weights, int x,
               const py::array& out) {
  const auto intake = from_bytes<Intake>(record);
  require(0 <= x && x < intake.x_points, "a line lies outside the scan");
  require(out.ndim() == 2 && out.shape(1) >= intake.frequencies, "the rows are too short");
  const size_t size = size_t(intake.x_points) * intake.y_points * intake.frequencies;
  const Complex64* in = memory<const Complex64>(scan, size);
  const Complex64* subtracted =
      memory<const Complex64>(background, intake.background_is_scan ? size : intake.frequencies);
  const Complex64* own_gains = memory<const Complex64>(gains, intake.frequencies);
  const float* weights = memory<const float>(y_weights, intake.y_points);
  const int stride = out.shape(1);
  Complex64* to = memory<Complex64>(out, size_t(intake.y_points) * stride);
  py::gil_scoped_release released;
  return take_in(intake, in, subtracted, own_gains, x_weight, weights, x, to, stride);
}

// With too few frequencies to interpolate, the result is in depth already.
void migrate_rows(const py::bytes& record, const py::array& rows, const py::array& laterals,
                  const py::array& pivots, const py::array& weights, const py::array& out) {
  const auto stolt = from_bytes<Stolt>(record);
  require(rows.ndim() == 2 && rows.shape(1) >= stolt.frequencies, "the rows are too short");
  const int count = rows.shape(0), stride = rows.shape(1);
  const Complex64* in = memory<const Complex64>(rows, 0);
  const double* own_laterals = memory<const double>(laterals, count);
  const float* own_pivots = memory<const float>(pivots, stolt.frequencies);
  const Complex64* table = memory<const Complex64>(weights, stolt.last_q - stolt.first_q + 1);
  Complex64* to = memory<Complex64>(out, size_t(count) * stolt.bins);
  py::gil_scoped_release released;
  if (stolt.frequencies < kLeastToInterpolate)
    return focus(stolt, in, stride, own_laterals, count, to);
  migrate(stolt, in, stride, own_laterals, count, own_pivots, table, to);
}

}  // namespace

void bind_migration(py::module_ module) {
  module.def("take_line", take_line);
  module.def("migrate_rows", migrate_rows);
  module.attr("MOST_FREQUENCIES") = kMostFrequencies;
}

}  // namespace widelane
