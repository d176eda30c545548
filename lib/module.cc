// The extension module. It is private: the engines in python/widelane are its only callers.
#include <hwy/highway.h>

#include "bindings.h"

// Compiled as one, since pybind11's templates take most of their time.
#include "array/bind.cc"
#include "dsp/bind.cc"
#include "dvbt/bind.cc"
#include "dvbt2/bind.cc"
#include "fec/bind.cc"
#include "fec/bind_ldpc.cc"
#include "gnss/bind.cc"
#include "ofdm/bind.cc"
#include "radar/sar/bind.cc"
#include "radar/mmwave/bind.cc"
#include "recording/bind.cc"
#include "wifi/bind.cc"

namespace {

std::vector<std::string> target_names() {
  std::vector<std::string> names;
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    names.push_back(hwy::TargetName(target));
  }
  return names;
}

// Makes the kernels use one vector target, so that tests can try each. An empty name restores the
// best target. No kernel may be running.
void choose_target(const std::string& name) {
  hwy::SetSupportedTargetsForTest(0);
  int64_t chosen = 0;
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    if (name == hwy::TargetName(target)) chosen = target;
  }
  widelane::require(chosen || name.empty(), "this processor lacks that vector target");
  hwy::SetSupportedTargetsForTest(chosen);
  hwy::GetChosenTarget().Update(hwy::SupportedTargets());
}

}  // namespace

PYBIND11_MODULE(_widelane, module) {
  module.def("targets", target_names, "The usable vector targets, the one in use first.");
  module.def("choose_target", choose_target);
  module.attr("HIGHWAY") = pybind11::make_tuple(HWY_MAJOR, HWY_MINOR, HWY_PATCH);
  module.attr("MAX_ELEMENTS") = widelane::kMaxElements;
  widelane::bind_array(module.def_submodule("array"));
  widelane::bind_dsp(module.def_submodule("dsp"));
  widelane::bind_dvbt(module.def_submodule("dvbt"));
  widelane::bind_dvbt2(module.def_submodule("dvbt2"));
  widelane::bind_fec(module.def_submodule("fec"));
  widelane::bind_gnss(module.def_submodule("gnss"));
  widelane::bind_migration(module.def_submodule("migration"));
  widelane::bind_ofdm(module.def_submodule("ofdm"));
  widelane::bind_radar(module.def_submodule("radar"));
  widelane::bind_recording(module.def_submodule("recording"));
  widelane::bind_wifi(module.def_submodule("wifi"));
}
