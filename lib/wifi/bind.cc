#include "bindings.h"

#include "widelane/wifi/kernels.h"

namespace widelane {

void bind_wifi(py::module_ module) {
  module.attr("DOT") = reinterpret_cast<uintptr_t>(&wifi::dot);
  module.attr("MATCH") = reinterpret_cast<uintptr_t>(&wifi::match);
  module.attr("SUM_BLOCK") = reinterpret_cast<uintptr_t>(&wifi::sum_block);
  module.attr("PICK") = reinterpret_cast<uintptr_t>(&wifi::pick);
  module.attr("FFT64") = reinterpret_cast<uintptr_t>(&wifi::fft64);
  module.attr("VITERBI") = reinterpret_cast<uintptr_t>(&wifi::viterbi);
  module.attr("MOST_STEPS") = wifi::kMostSteps;
}

}  // namespace widelane
