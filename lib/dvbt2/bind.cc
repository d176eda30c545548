#include "bindings.h"

#include "widelane/dvbt2/demap.h"
#include "widelane/dvbt2/turning.h"

namespace widelane {
namespace {

void demap_t2(const py::bytes& record, const py::array& cells, const py::array& blocks,
              const py::array& order, const py::array& sources, const py::array& soft,
              int threads) {
  const auto mapping = from_bytes<dvbt2::Mapping>(record);
  const int count = blocks.size() / 4, bits = mapping.cells * mapping.cell_bits;
  require(mapping.cell_bits <= 8 && mapping.cells % dvbt2::kColumns == 0, "a mapping is wrong");
  const auto* own = reinterpret_cast<const dvbt2::Block*>(memory<const int>(blocks, 0));
  const float* values = memory<const float>(cells, 3 * size_t(count) * mapping.cells);
  const int* places = memory<const int>(order, mapping.cells);
  const uint16_t* origins = memory<const uint16_t>(sources, bits);
  int8_t* out = memory<int8_t>(soft, size_t(count) * bits);
  py::gil_scoped_release released;
  dvbt2::demap_blocks(mapping, reinterpret_cast<const dvbt2::Cell*>(values), own, count, places,
                      origins, out, threads);
}

void gather_cells(const py::array& spectra, const std::vector<py::array>& responses,
                  const py::array& trust, const py::array& places, const py::array& partners,
                  const py::array& cells) {
  const size_t size = spectra.size(), count = places.size();
  const dvbt2::Frame frame = {
      memory<const Complex64>(spectra, size), memory<const Complex64>(responses.at(0), size),
      responses.size() > 1 ? memory<const Complex64>(responses[1], size) : nullptr,
      memory<const float>(trust, spectra.shape(0)), spectra.shape(1)};
  const int *own = memory<const int>(places, count), *other = memory<const int>(partners, count);
  auto* out = reinterpret_cast<dvbt2::Cell*>(memory<float>(cells, 3 * count));
  py::gil_scoped_release released;
  dvbt2::gather_cells(frame, own, other, count, out);
}

// Returns the two steps.
py::tuple measure_turning(const py::array& values, const py::array& from_middle,
                          const py::array& jitter_rad) {
  const int symbols = jitter_rad.size(), count = from_middle.size();
  require(symbols >= 2, "there are too few symbols");
  const dvbt2::ContinualPilots pilots = {memory<const Complex64>(values, size_t(symbols) * count),
                                         memory<const int>(from_middle, count), symbols, count};
  const dvbt2::Steps steps = dvbt2::measure_steps(pilots);
  dvbt2::measure_jitter(pilots, steps, memory<double>(jitter_rad, symbols));
  return py::make_tuple(steps.phase_rad, steps.slope_rad);
}

}  // namespace

void bind_dvbt2(py::module_ module) {
  module.def("demap_blocks", demap_t2);
  module.def("gather_cells", gather_cells);
  module.def("measure_turning", measure_turning);
}

}  // namespace widelane
