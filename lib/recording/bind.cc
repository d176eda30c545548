#include "bindings.h"

#include "widelane/recording/deinterleave.h"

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
}

}  // namespace widelane
