// Screens FFT windows for bursts of impulsive noise.
#pragma once

#include "widelane/portable.h"

namespace widelane::dvbt {

constexpr int kBurstBlock = 8;                   // samples
constexpr int kMostBlocks = 8192 / kBurstBlock;  // in a window of the 8K mode
constexpr int kBlockMultiple =
    64;                          // a window's blocks are a multiple of this, and so whole vectors
constexpr int kBurstScales = 3;  // the lengths of run that are tested

// A run of `blocks[i]` blocks holds a burst if its mean power is over `limits[i]` times the row's.
// The runs are listed from the shortest up.
struct BurstTest {
  int blocks[kBurstScales];
  float limits[kBurstScales];
};

#ifndef __CUDACC__
// Writes the energy of each of a row's `blocks`, and returns whether the row holds a burst.
bool screen(const BurstTest& test, const Complex64* row, int blocks, float* energies);
#endif

}  // namespace widelane::dvbt
