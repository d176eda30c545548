// The autofocus criterion of Zain-ul-Abdin, Ahlander and Svensson (2013), equation 6.
#pragma once

#include "widelane/portable.h"

namespace widelane::radar {

// Two stacks of small images [patch, beam, range]. `border` samples on each side are only read.
struct PatchPair {
  const Complex64 *minus, *plus;
  int patches, beams, ranges, border;
};

// The sum of |minus|^2 |plus|^2, with `plus` read half a shift ahead and `minus` half behind, by
// cubic interpolation. Half a shift must be within border - 2 samples.
double focus_criterion(const PatchPair& pair, double beam_shift, double range_shift);

}  // namespace widelane::radar
