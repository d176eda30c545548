// How errors of frequency and clock turn the carriers through a frame.
#pragma once

#include "widelane/portable.h"

namespace widelane::dvbt2 {

// The continual pilots [symbol, pilot] of two or more symbols, without the symbols' own signs.
struct ContinualPilots {
  const Complex64* values;
  const int* from_middle;  // each one's carrier
  int symbols, count;
};

// From one symbol to the next: at the middle carrier, and how much more for each carrier upward.
struct Steps {
  double phase_rad, slope_rad;
};

Steps measure_steps(const ContinualPilots& pilots);

// Fills in each symbol's phase beyond what the steps explain. One constant is left open.
void measure_jitter(const ContinualPilots& pilots, Steps steps, double* jitter_rad);

}  // namespace widelane::dvbt2
