#include "bindings.h"

#include "widelane/recording/deinterleave.h"
#include "widelane/recording/read.h"

namespace widelane {

void bind_recording(py::module_ module) {
  module.def("deinterleave", [](const py::array& frames, const std::vector<py::array>& channels) {
    const Rows rows = to_rows(channels);
    const size_t count = rows.samples * rows.size();
    const void* in = rows.sc16 ? static_cast<const void*>(memory<const int16_t>(frames, 2 * count))
                               : memory<const Complex64>(frames, count);
    std::vector<void*> outputs;
    for (py::array channel : channels) outputs.push_back(channel.mutable_data());
    py::gil_scoped_release released;
    recording::deinterleave(in, rows.samples, rows.size(), rows.sc16 ? 4 : 8, outputs.data());
  });
  module.attr("END_OF_FILE") = recording::kEndOfFile;
  module.def(
      "read_files", [](const std::vector<std::tuple<int, Int64, py::array>>& wanted, int threads) {
        std::vector<recording::Read> reads;
        for (const auto& [descriptor, offset, out] : wanted) {
          reads.push_back({descriptor, offset, reinterpret_cast<char*>(memory<uint8_t>(out, 0)),
                           size_t(out.size()), 0});
        }
        py::gil_scoped_release released;
        recording::read_files(reads, threads);
        std::vector<int> errors;
        for (const recording::Read& read : reads) errors.push_back(read.error);
        return errors;
      });
}

}  // namespace widelane
