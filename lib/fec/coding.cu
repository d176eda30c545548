#include "widelane/portable.h"

using widelane::Int64;

// Spreads rows of values that were sent over rows of `count` outputs, with a thread for each
// output. One that was left out becomes zero. A row's first output meets entry `phase` of the
// pattern, and kept_before[i] counts the ones before entry i of the pattern, for i up to its
// period.
extern "C" __global__ void depuncture(Int64 total, const signed char* sent, unsigned sent_stride,
                                      const int* kept_before, unsigned period, unsigned phase,
                                      unsigned count, signed char* all, unsigned all_stride) {
  const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= total) return;
  const unsigned row = index / count, column = index % count;
  const unsigned periods = (column + phase) / period, entry = (column + phase) % period;
  const unsigned source = periods * kept_before[period] + kept_before[entry] - kept_before[phase];
  const bool kept = kept_before[entry + 1] > kept_before[entry];
  all[Int64(row) * all_stride + column] = kept ? sent[Int64(row) * sent_stride + source] : 0;
}
