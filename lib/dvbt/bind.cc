// Checks the arrays of the DVB-T kernels, and runs the kernels over their rows.
//
// Plans arrive as the bytes of the structs that the CUDA kernels take.
#include "bindings.h"

#include <algorithm>

#include "parallel.h"
#include "widelane/dvbt/bursts.h"
#include "widelane/dvbt/cells.h"
#include "widelane/dvbt/outer.h"
#include "widelane/dvbt/pilots.h"

namespace widelane::dvbt::binding {
namespace {

constexpr int kVectorFloats = 16;  // in the widest vector

template <class T>
void require_indices_below(const T* values, size_t count, Int64 limit) {
  T least = 0, most = 0;
  for (size_t i = 0; i < count; ++i) {
    least = std::min(least, values[i]);
    most = std::max(most, values[i]);
  }
  require(least == 0 && most < limit, "an index is out of range");
}

bool is_a_mode(int carriers) { return carriers == kCarriers2k || carriers == kCarriers8k; }

void inspect_rows(const py::bytes& bytes, const py::array& spectra_array,
                  const py::array& watched_array, const py::array& reciprocals_array,
                  const py::array& reliability_array, const py::array& pilots_array,
                  const py::array& products_array) {
  const auto plan = from_bytes<Inspection>(bytes);
  require(is_a_mode(plan.carriers) && plan.phase >= 0, "bad plan");
  const size_t rows = spectra_array.shape(0);
  const auto* spectra = memory<const Complex64>(spectra_array, rows * plan.carriers);
  const auto* watched = memory<const int>(watched_array, plan.continual + plan.tps);
  require_indices_below(watched, plan.continual + plan.tps, plan.carriers);
  const auto* reciprocals = memory<const float>(reciprocals_array, plan.carriers);
  const auto* reliability = memory<const float>(reliability_array, plan.carriers);
  auto* pilots = memory<Complex64>(pilots_array, rows * plan.width);
  auto* products = reinterpret_cast<Products*>(
      memory<float>(products_array, rows * sizeof(Products) / sizeof(float)));
  py::gil_scoped_release released;
  for (size_t row = 0; row < rows; ++row) {
    products[row] = inspect(plan, spectra, int(row), watched, reciprocals, reliability, pilots,
                            /*lane=*/0, /*lanes=*/1);
  }
}

void interpolate_rows(const py::array& pilots_array, const py::array& sources_array,
                      const py::array& weights_array, const py::array& grid_array) {
  constexpr size_t kRowTaps = kPilotPhases * kTimeTaps;
  const size_t rows = sources_array.shape(0), pilot_rows = pilots_array.shape(0);
  const size_t width = pilots_array.shape(1), grid_row_floats = 2 * kPilotPhases * width;
  require(width % kVectorFloats == 0, "bad width");
  const auto* pilots = memory<const Complex64>(pilots_array, pilot_rows * width);
  const auto* sources = memory<const int>(sources_array, rows * kRowTaps);
  require_indices_below(sources, rows * kRowTaps, pilot_rows);
  const auto* weights = memory<const Complex64>(weights_array, rows * kRowTaps);
  auto* grid = memory<float>(grid_array, rows * grid_row_floats);
  py::gil_scoped_release released;
  for (size_t row = 0; row < rows; ++row) {
    interpolate(pilots, int(width), sources + row * kRowTaps, weights + row * kRowTaps,
                grid + row * grid_row_floats);
  }
}

Demapping checked_demapping(const py::bytes& bytes) {
  const auto plan = from_bytes<Demapping>(bytes);
  require(is_a_mode(plan.carriers) && plan.phase >= 0 && plan.rows >= 0, "bad plan");
  const int vectors = (plan.carriers + kVectorFloats - 1) / kVectorFloats;
  require(plan.padded == vectors * kVectorFloats, "bad plan");
  require(plan.grid_width >= plan.carriers / kPilotSpacing + 2 * kVectorFloats, "bad plan");
  require(plan.levels == 1 || plan.levels == 2 || plan.levels == 4, "bad plan");
  return plan;
}

void demap_rows(const py::bytes& bytes, const py::array& spectra, const py::array& grid,
                const py::array& filter, const py::array& known, const py::array& gains,
                const py::array& order, const py::array& soft, const py::array& sums,
                const py::array& cells, int threads) {
  const Demapping plan = checked_demapping(bytes);
  const size_t rows = plan.rows, jobs = (rows + kJobRows - 1) / kJobRows * kPilotPhases;
  const size_t cell_bits = bits_per_cell(plan.levels);
  const size_t words = data_cells(plan.carriers), row_bits = words * cell_bits;
  DemapArrays arrays;
  arrays.spectra = memory<const Complex64>(spectra, rows * plan.carriers);
  arrays.grid = memory<const float>(grid, 2 * rows * plan.grid_width);
  arrays.filter = memory<const Complex64>(filter, kFilterRows * kFilterTaps);
  arrays.known = memory<const float>(known, kPilotPhases * plan.padded);
  arrays.gains = memory<const float>(gains, plan.padded);
  arrays.order = memory<const uint16_t>(order, kPilotPhases * words);
  require_indices_below(arrays.order, kPilotPhases * words, plan.padded);
  arrays.soft = memory<int8_t>(soft, rows * row_bits);
  arrays.sums = memory<float>(sums, 2 * jobs * plan.padded);
  arrays.cells = memory<Complex64>(cells, plan.padded);
  py::gil_scoped_release released;
  parallel_for(int(jobs), threads, [&](int job, int) { demap(plan, job, arrays); });
}

// Row i of the spectra and of the result belongs to row rows[i] of the grid.
void residuals_rows(const py::bytes& bytes, const py::array& rows_array,
                    const py::array& spectra_array, const py::array& grid_array,
                    const py::array& filter_array, const py::array& known_array,
                    const py::array& reliability_array, const py::array& out_array) {
  const Demapping plan = checked_demapping(bytes);
  const size_t count = rows_array.size();
  const auto* rows = memory<const int>(rows_array, count);
  require_indices_below(rows, count, plan.rows);
  const auto* spectra = memory<const Complex64>(spectra_array, count * plan.carriers);
  const auto* grid = memory<const float>(grid_array, 2 * size_t(plan.rows) * plan.grid_width);
  const auto* filter = memory<const Complex64>(filter_array, kFilterRows * kFilterTaps);
  const auto* known = memory<const float>(known_array, kPilotPhases * plan.padded);
  const auto* reliability = memory<const float>(reliability_array, plan.padded);
  auto* out = memory<Complex64>(out_array, count * plan.carriers);
  py::gil_scoped_release released;
  std::vector<Complex64> padded_row(plan.padded);
  for (size_t i = 0; i < count; ++i) {
    const size_t row = rows[i], phase = (plan.phase + row) % kPilotPhases;
    residuals(plan, spectra + i * plan.carriers, grid + 2 * row * plan.grid_width, filter,
              known + phase * plan.padded, reliability, padded_row.data());
    std::copy_n(padded_row.data(), plan.carriers, out + i * plan.carriers);
  }
}

void screen_rows(const py::bytes& bytes, const py::array& windows_array, int blocks,
                 const py::array& energies_array, const py::array& is_hit_array) {
  const auto test = from_bytes<BurstTest>(bytes);
  require(blocks > 0 && blocks <= kMostBlocks && blocks % kBlockMultiple == 0, "bad width");
  require(std::is_sorted(test.blocks, test.blocks + kBurstScales), "bad test");
  require_indices_below(test.blocks, kBurstScales, blocks);
  const size_t rows = is_hit_array.size(), row_samples = blocks * kBurstBlock;
  const auto* windows = memory<const Complex64>(windows_array, rows * row_samples);
  auto* energies = memory<float>(energies_array, rows * blocks);
  auto* is_hit = memory<uint8_t>(is_hit_array, rows);
  py::gil_scoped_release released;
  for (size_t row = 0; row < rows; ++row) {
    is_hit[row] = screen(test, windows + row * row_samples, blocks, energies + row * blocks);
  }
}

void decode_packets(const py::array& field_array, const py::array& stream_array, unsigned shift,
                    const py::array& packets_array, const py::array& results_array) {
  require(shift < 8, "bad shift");
  const size_t count = packets_array.shape(0);
  const auto* field = reinterpret_cast<const Field*>(
      memory<const uint64_t>(field_array, sizeof(Field) / sizeof(uint64_t)));
  const auto* stream = memory<const Byte>(stream_array, (count + kBranches - 1) * kCodedBytes + 1);
  auto* packets = memory<Byte>(packets_array, count * kPacketBytes);
  auto* results = reinterpret_cast<PacketResult*>(memory<int32_t>(results_array, count));
  py::gil_scoped_release released;
  for (size_t n = 0; n < count; ++n) {
    results[n] =
        decode_packet(*field, stream + n * kCodedBytes, int(shift), packets + n * kPacketBytes);
  }
}

}  // namespace
}  // namespace widelane::dvbt::binding

namespace widelane {

void bind_dvbt(py::module_ module) {
  module.attr("FILTER_TAPS") = dvbt::kFilterTaps;
  module.attr("JOB_ROWS") = dvbt::kJobRows;
  module.attr("TPS_MARK") = dvbt::kTpsMark;
  module.attr("BURST_BLOCK") = dvbt::kBurstBlock;
  module.def("screen", dvbt::binding::screen_rows);
  module.def("residuals", dvbt::binding::residuals_rows);
  module.def("inspect_rows", dvbt::binding::inspect_rows);
  module.def("interpolate", dvbt::binding::interpolate_rows);
  module.def("demap", dvbt::binding::demap_rows);
  module.def("decode_packets", dvbt::binding::decode_packets);
}

}  // namespace widelane
