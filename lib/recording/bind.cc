#include "bindings.h"

#include "widelane/recording/deinterleave.h"
#include "widelane/recording/read.h"

namespace widelane {
namespace {

void deinterleave_frames(const py::array& frames, const std::vector<py::array>& channels) {
  const Rows rows = to_rows(channels);
  const size_t count = rows.samples * rows.size();
  const void* in = rows.sc16 ? static_cast<const void*>(memory<const int16_t>(frames, 2 * count))
                             : memory<const Complex64>(frames, count);
  std::vector<void*> outputs;
  for (py::array channel : channels) outputs.push_back(channel.mutable_data());
  py::gil_scoped_release released;
  recording::deinterleave(in, rows.samples, rows.size(), rows.sample_bytes(), outputs.data());
}

// Takes (descriptor, offset, array of bytes to fill) for each file, and returns each one's error.
std::vector<int> read_into_arrays(const std::vector<std::tuple<int, Int64, py::array>>& wanted,
                                  int threads) {
  std::vector<recording::Read> reads;
  for (const auto& [descriptor, offset, array] : wanted) {
    const size_t bytes = array.size();
    char* out = reinterpret_cast<char*>(memory<uint8_t>(array, bytes));
    reads.push_back({descriptor, offset, out, bytes, 0});
  }
  py::gil_scoped_release released;
  recording::read_files(reads, threads);
  std::vector<int> errors;
  for (const recording::Read& read : reads) errors.push_back(read.error);
  return errors;
}

}  // namespace

void bind_recording(py::module_ module) {
  module.def("deinterleave", deinterleave_frames);
  module.def("read_files", read_into_arrays);
  module.attr("END_OF_FILE") = recording::kEndOfFile;
}

}  // namespace widelane
