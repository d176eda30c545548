// The GNSS kernels as Python sees them. The headers say what each does, and the arrays' shapes.
#include "gnss/bind_filter.cc"
#include "gnss/bind_search.cc"
#include "gnss/bind_synthesis.cc"
#include "gnss/bind_tracking.cc"
#include "gnss/measuring/bind_records.cc"
#include "gnss/measuring/bind.cc"

namespace widelane {

void bind_gnss(py::module_ module) {
  bind_tracking(module);
  bind_records(module);
  bind_measuring(module);
  bind_filter(module);
  bind_search(module);
  bind_synthesis(module);
}

}  // namespace widelane
