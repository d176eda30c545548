// Plans arrive as the bytes of the structs that the CUDA kernels take.
#include "bindings.h"

#include <algorithm>

#include "parallel.h"
#include "widelane/dvbt/bursts.h"
#include "widelane/dvbt/cells.h"
#include "widelane/dvbt/outer.h"
#include "widelane/dvbt/pilots.h"

namespace widelane {
namespace {
using namespace dvbt;

template <class T>
void require_below(const T* values, size_t count, Int64 limit) {
  T least = 0, most = 0;
  for (size_t i = 0; i < count; ++i)
    least = std::min(least, values[i]), most = std::max(most, values[i]);
  require(least == 0 && most < limit, "an index is out of range");
}

void inspect_rows(const py::bytes& bytes, const py::array& spectra, const py::array& watched,
                  const py::array& reference, const py::array& trust, const py::array& pilots,
                  const py::array& products) {
  const auto plan = from_bytes<Inspection>(bytes);
  require((plan.carriers == 1705 || plan.carriers == 6817) && plan.phase >= 0, "bad plan");
  const size_t rows = spectra.shape(0);
  const Complex64* cells = memory<const Complex64>(spectra, rows * plan.carriers);
  const int* carriers = memory<const int>(watched, plan.continual + plan.tps);
  require_below(carriers, plan.continual + plan.tps, plan.carriers);
  const float* references = memory<const float>(reference, plan.carriers);
  const float* weights = memory<const float>(trust, plan.carriers);
  Complex64* scattered = memory<Complex64>(pilots, rows * plan.width);
  auto* sums = reinterpret_cast<Products*>(memory<float>(products, rows * sizeof(Products) / 4));
  py::gil_scoped_release released;
  for (size_t row = 0; row < rows; ++row) {
    sums[row] = inspect(plan, cells, int(row), carriers, references, weights, scattered, 0, 1);
  }
}

void interpolate_rows(const py::array& pilots, const py::array& sources, const py::array& weights,
                      const py::array& grid) {
  const size_t rows = sources.shape(0), width = pilots.shape(1);
  require(width % 16 == 0, "bad width");
  const Complex64* in = memory<const Complex64>(pilots, pilots.shape(0) * width);
  const int* from = memory<const int>(sources, 16 * rows);
  require_below(from, 16 * rows, pilots.shape(0));
  const Complex64* factors = memory<const Complex64>(weights, 16 * rows);
  float* out = memory<float>(grid, rows * 8 * width);
  py::gil_scoped_release released;
  for (size_t r = 0; r < rows; ++r)
    interpolate(in, int(width), from + 16 * r, factors + 16 * r, out + r * 8 * width);
}

Demapping checked_demapping(const py::bytes& bytes) {
  const auto plan = from_bytes<Demapping>(bytes);
  require((plan.carriers == 1705 || plan.carriers == 6817) &&
              plan.padded == (plan.carriers + 15) / 16 * 16 &&
              plan.grid_width >= plan.carriers / 3 + 32 && plan.phase >= 0 && plan.rows >= 0 &&
              (plan.levels == 1 || plan.levels == 2 || plan.levels == 4),
          "bad plan");
  return plan;
}

void demap_rows(const py::bytes& bytes, const py::array& spectra, const py::array& grid,
                const py::array& filter, const py::array& known, const py::array& gains,
                const py::array& order, const py::array& soft, const py::array& sums,
                const py::array& cells, int threads) {
  const Demapping plan = checked_demapping(bytes);
  const size_t rows = plan.rows, jobs = (rows + kJobRows - 1) / kJobRows * 4;
  const Complex64* y = memory<const Complex64>(spectra, rows * plan.carriers);
  const float* h = memory<const float>(grid, 2 * rows * plan.grid_width);
  const Complex64* taps = memory<const Complex64>(filter, (3 * kSpan - 2) * kSpan);
  const float* sent = memory<const float>(known, 4 * plan.padded);
  const float* weights = memory<const float>(gains, plan.padded);
  const size_t depth = bits_per_cell(plan.levels), count = data_cells(plan.carriers) * depth;
  const uint16_t* places = memory<const uint16_t>(order, 4 * count);
  require_below(places, 4 * count, depth * plan.padded);
  int8_t* bits = memory<int8_t>(soft, rows * count);
  float* totals = memory<float>(sums, 2 * jobs * plan.padded);
  Complex64* equalised = memory<Complex64>(cells, plan.padded);
  py::gil_scoped_release released;
  parallel_for(int(jobs), threads, [&](int job, int) {
    demap(plan, job, y, h, taps, sent, weights, places, bits, totals, equalised);
  });
}

// Row i of `spectra` and of `errors` belongs to row rows[i] of the grid.
void misfit_rows(const py::bytes& bytes, const py::array& rows, const py::array& spectra,
                 const py::array& grid, const py::array& filter, const py::array& known,
                 const py::array& trust, const py::array& errors) {
  const Demapping plan = checked_demapping(bytes);
  const size_t count = rows.size();
  const int* numbers = memory<const int>(rows, count);
  require_below(numbers, count, plan.rows);
  const Complex64* y = memory<const Complex64>(spectra, count * plan.carriers);
  const float* h = memory<const float>(grid, 2 * size_t(plan.rows) * plan.grid_width);
  const Complex64* taps = memory<const Complex64>(filter, (3 * kSpan - 2) * kSpan);
  const float* sent = memory<const float>(known, 4 * plan.padded);
  const float* weights = memory<const float>(trust, plan.padded);
  Complex64* out = memory<Complex64>(errors, count * plan.carriers);
  py::gil_scoped_release released;
  std::vector<Complex64> padded(plan.padded);
  for (size_t i = 0; i < count; ++i) {
    const size_t row = numbers[i];
    misfit(plan, y + i * plan.carriers, h + 2 * row * plan.grid_width, taps,
           sent + (plan.phase + row) % 4 * plan.padded, weights, padded.data());
    std::copy_n(padded.data(), plan.carriers, out + i * plan.carriers);
  }
}

void screen_rows(const py::bytes& bytes, const py::array& windows, int blocks,
                 const py::array& energies, const py::array& hit) {
  const auto test = from_bytes<BurstTest>(bytes);
  require(blocks > 0 && blocks <= kMostBlocks && blocks % 64 == 0, "bad width");
  require(std::is_sorted(test.blocks, test.blocks + kBurstScales), "bad test");
  require_below(test.blocks, kBurstScales, blocks);
  const size_t rows = hit.size();
  const Complex64* in = memory<const Complex64>(windows, rows * blocks * kBurstBlock);
  float* out = memory<float>(energies, rows * blocks);
  uint8_t* found = memory<uint8_t>(hit, rows);
  py::gil_scoped_release released;
  for (size_t r = 0; r < rows; ++r)
    found[r] = screen(test, in + r * blocks * kBurstBlock, blocks, out + r * blocks);
}

void decode_packets(const py::array& tables, const py::array& stream, unsigned shift,
                    const py::array& packets, const py::array& verdicts) {
  require(shift < 8, "bad shift");
  const size_t count = packets.shape(0);
  const auto* field =
      reinterpret_cast<const Field*>(memory<const uint64_t>(tables, sizeof(Field) / 8));
  const Byte* in = memory<const Byte>(stream, (count + kBranches - 1) * kCoded + 1);
  Byte* out = memory<Byte>(packets, count * kPacket);
  auto* results = reinterpret_cast<Verdict*>(memory<int32_t>(verdicts, count));
  py::gil_scoped_release released;
  for (size_t n = 0; n < count; ++n)
    results[n] = decode_packet(*field, in + n * kCoded, int(shift), out + n * kPacket);
}

}  // namespace

void bind_dvbt(py::module_ module) {
  module.attr("SPAN") = kSpan;
  module.attr("JOB_ROWS") = kJobRows;
  module.attr("TPS_MARK") = kTpsMark;
  module.attr("BURST_BLOCK") = kBurstBlock;
  module.def("screen", screen_rows);
  module.def("misfit", misfit_rows);
  module.def("inspect_rows", inspect_rows);
  module.def("interpolate", interpolate_rows);
  module.def("demap", demap_rows);
  module.def("decode_packets", decode_packets);
}

}  // namespace widelane
