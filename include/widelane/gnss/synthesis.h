// Spread-spectrum signals as an array receives them, for the simulator.
#pragma once

#include "widelane/portable.h"

namespace widelane::gnss {

// One emitter during one segment, at its first sample. A sample is the mean of the chips that it
// covers, from `chip` to `chip + chip_step`, so delays need not be whole samples.
struct Ray {
  double chip;        // counted from the first symbol, and at least the largest delay
  double chip_step;   // chips a sample, up to kLargestChipStep
  double cycles;      // the carrier's phase
  double cycle_step;  // cycles a sample
};

// Less than one, so that a sample covers two chips at most.
constexpr double kLargestChipStep = 0.9;

// A frame of samples, cut into segments over which rays are straight. The caller owns the memory.
struct Synthesis {
  int elements, emitters, segments, segment_samples, code_chips, symbol_count;
  const Ray* rays;         // [segment][emitter]
  const float* codes;      // [emitter][code_chips]
  const float* symbols;    // [emitter][symbol_count], one a code period
  const double* delays;    // [segment][emitter][element], in chips
  const Complex64* gains;  // [segment][emitter][element]
  Complex64* out;          // [element][segments * segment_samples]
};

#ifndef __CUDACC__
// Adds every emitter to job.out on the CPU.
void add_emitters(const Synthesis& job, int threads);
#endif

}  // namespace widelane::gnss
