#include "bindings.h"

#include "widelane/dsp/fft.h"
#include "widelane/ofdm/interpolate.h"
#include "widelane/ofdm/runs.h"

namespace widelane {
namespace {

// `table` has a row of from, to and length for each run.
std::vector<ofdm::Run> to_runs(const py::array& table, Int64 in_width, Int64 out_width) {
  std::vector<ofdm::Run> runs(table.size() / 3);
  const int64_t* entry = memory<const int64_t>(table, 0);
  for (ofdm::Run& run : runs) {
    run = {entry[0], entry[1], entry[2]};
    entry += 3;
    const bool fits_input = run.from >= 0 && run.from + run.length <= in_width;
    const bool fits_output = run.to >= 0 && run.to + run.length <= out_width;
    require(run.length >= 0 && fits_input && fits_output, "a run lies outside its row");
  }
  return runs;
}

// Row r turns by cycles + r * step.
void move_runs(const py::array& source, const py::array& target, const py::array& table,
               const std::optional<py::array>& factors, double cycles, double step) {
  require(source.ndim() == 2 && target.ndim() == 2, "samples must be in rows");
  const Int64 rows = source.shape(0), in_width = source.shape(1), out_width = target.shape(1);
  const Complex64* in = memory<const Complex64>(source, rows * in_width);
  Complex64* out = memory<Complex64>(target, rows * out_width);
  const Complex64* weights = factors ? memory<const Complex64>(*factors, in_width) : nullptr;
  const std::vector<ofdm::Run> runs = to_runs(table, in_width, out_width);
  py::gil_scoped_release released;
  for (Int64 r = 0; r < rows; ++r) {
    ofdm::move_runs(in + r * in_width, out + r * out_width, runs.data(), runs.size(), weights,
                    cycles + r * step);
  }
}

// The same into an FFT and out of it, one row at a time. A run that is the whole FFT is not moved.
void transform_runs(const dsp::Fft& fft, bool forward, const py::array& source,
                    const py::array& target, const py::array& table_in, const py::array& table_out,
                    const std::optional<py::array>& factors, double cycles, double step) {
  require(source.ndim() == 2 && target.ndim() == 2, "samples must be in rows");
  const Int64 rows = source.shape(0), in_width = source.shape(1), out_width = target.shape(1);
  const Complex64* in = memory<const Complex64>(source, rows * in_width);
  Complex64* out = memory<Complex64>(target, rows * out_width);
  const Complex64* weights = factors ? memory<const Complex64>(*factors, in_width) : nullptr;
  const auto runs_in = to_runs(table_in, in_width, fft.size);
  const auto runs_out = to_runs(table_out, fft.size, out_width);
  const auto is_whole = [&](const std::vector<ofdm::Run>& runs) {
    return runs.size() == 1 && runs[0].length == fft.size;
  };
  const bool moves_in = weights || !is_whole(runs_in), moves_out = !is_whole(runs_out);
  py::gil_scoped_release released;
  // Inputs that no run fills stay zero.
  std::vector<Complex64> inputs(moves_in ? fft.size : 0), outputs(moves_out ? fft.size : 0);
  for (Int64 r = 0; r < rows; ++r, in += in_width, out += out_width) {
    if (moves_in)
      ofdm::move_runs(in, inputs.data(), runs_in.data(), runs_in.size(), weights,
                      cycles + r * step);
    dsp::transform(fft, forward, moves_in ? inputs.data() : in + runs_in[0].from,
                   moves_out ? outputs.data() : out + runs_out[0].to, 1);
    if (moves_out)
      ofdm::move_runs(outputs.data(), out, runs_out.data(), runs_out.size(), nullptr, 0);
  }
}

// Fills the columns of `response` from `first_out` on, from those of `pilots` from `first` on.
void weigh_pilots(const py::array& pilots, int first, int step, const py::array& weights,
                  int blocks, const py::array& response, int first_out) {
  const py::ssize_t rows = pilots.shape(0), count = pilots.shape(1), carriers = response.shape(1);
  const int taps = weights.shape(0), columns = weights.shape(1);
  require(first >= 0 && step >= 0 && first + (blocks - 1) * step + taps <= count &&
              first_out >= 0 && first_out + blocks * columns <= carriers,
          "the blocks do not fit");
  const auto* in = memory<const Complex64>(pilots, rows * count);
  const auto* table = memory<const Complex64>(weights, taps * columns);
  auto* out = memory<Complex64>(response, rows * carriers);
  py::gil_scoped_release released;
  for (py::ssize_t row = 0; row < rows; ++row) {
    ofdm::weigh_pilots(in + row * count + first, step, table, taps, columns, blocks,
                       out + row * carriers + first_out);
  }
}

}  // namespace

void bind_ofdm(py::module_ module) {
  module.def("weigh_pilots", weigh_pilots);
  module.def("move_runs", move_runs);
  module.def("transform_runs", transform_runs);
}

}  // namespace widelane
