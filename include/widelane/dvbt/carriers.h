// The layout of a symbol's carriers: EN 300 744 clauses 4.4 and 4.5.
#pragma once

#include "widelane/portable.h"

namespace widelane::dvbt {

constexpr int kCarriers2k = 1705, kCarriers8k = 6817;
constexpr int kDataCells2k = 1512;

// A symbol has a scattered pilot on every twelfth carrier. They move up by three carriers with each
// symbol, and so repeat after four. A symbol's place in that cycle is its phase.
constexpr int kPilotSpacing = 3;
constexpr int kPilotPhases = 4;

WIDELANE_SHARED int data_cells(int carriers) { return carriers / (kCarriers2k - 1) * kDataCells2k; }

}  // namespace widelane::dvbt
