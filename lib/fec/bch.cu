// Finds the words that need the BCH decoder, which are few.
#include "widelane/portable.h"

using namespace widelane;

// Each word has a row of the grid, and each of its `count` bytes a thread. `shares` [bit, 3] is the
// remainder that each bit leaves. `remainders` [word, 3] start as zeros, and stay so for code
// words.
extern "C" __global__ void add_remainders(Int64 count, const unsigned char* __restrict__ words,
                                          const unsigned long long* __restrict__ shares,
                                          unsigned long long* remainders) {
  const int at = blockIdx.x * blockDim.x + threadIdx.x;
  const int byte = at < count ? words[blockIdx.y * count + at] : 0;
  for (int part = 0; part < 3; ++part) {
    unsigned long long sum = 0;
    for (int bit = 0; bit < 8; ++bit) {
      if (byte << bit & 0x80) sum ^= shares[3 * (8 * at + bit) + part];
    }
    for (int lanes = 16; lanes; lanes /= 2) sum ^= __shfl_xor_sync(~0u, sum, lanes);
    if (threadIdx.x % 32 == 0) atomicXor(remainders + 3 * blockIdx.y + part, sum);
  }
}
