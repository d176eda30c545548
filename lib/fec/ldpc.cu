// The layered schedule on the GPU: a block for each word, and a thread for each check of a layer.
// The totals are in shared memory. Built with EDGES, the most that a layer has.
#include "widelane/fec/ldpc.h"

using namespace widelane;
using namespace widelane::ldpc;

constexpr int kThreads = 384, kPacks = (EDGES + 3) / 4;  // four messages share a word

__device__ __forceinline__ int saturated(int total) { return min(max(total, -127), 127); }

// The index of the bit that a check has by an edge, or -1 for the one that it lacks.
__device__ __forceinline__ int bit_of(const Edge& edge, int layer, int check, int bits) {
  int at = check + edge.shift;
  if (at >= kGroupBits) at -= kGroupBits;
  at += edge.group * kGroupBits;
  return layer == 0 && at == bits - 1 ? -1 : at;
}

__device__ bool satisfies_all(const Matrix& matrix, const signed char* totals) {
  const int check = threadIdx.x, bits = matrix.groups * kGroupBits;
  for (int layer = matrix.layers - 1; layer >= 0; --layer) {
    int signs = 0;
    bool is_unknown = false;
    if (check < kGroupBits) {
      const int first = matrix.starts[layer];
      for (int edge = first; edge < matrix.starts[layer + 1]; ++edge) {
        const int at = bit_of(matrix.edges[edge], layer, check, bits);
        if (at >= 0) signs ^= totals[at], is_unknown |= edge == first && totals[at] == 0;
      }
    }
    if (__syncthreads_or(signs < 0 || is_unknown)) return false;
  }
  return true;
}

// `packs` has this check's messages, kThreads apart.
__device__ __forceinline__ void update_layer(const Matrix& matrix, int layer, signed char* totals,
                                             unsigned* packs, bool is_first_pass) {
  const int check = threadIdx.x, bits = matrix.groups * kGroupBits;
  const Edge* edges = matrix.edges + matrix.starts[layer];
  const int count = matrix.starts[layer + 1] - matrix.starts[layer];
  unsigned old[kPacks], fresh[kPacks];
  int places[EDGES], heard[EDGES], signs = 0;
  Check rule;
#pragma unroll
  for (int n = 0; n < kPacks; ++n) old[n] = is_first_pass ? 0 : packs[n * kThreads], fresh[n] = 0;
  const auto message = [&](int edge) {
    return int((signed char)(old[edge / 4] >> 8 * (edge % 4)));
  };
#pragma unroll
  for (int edge = 0; edge < EDGES; ++edge) {
    if (edge >= count) break;
    places[edge] = check < kGroupBits ? bit_of(edges[edge], layer, check, bits) : -1;
    heard[edge] = places[edge] < 0 ? 127 : saturated(totals[places[edge]] - message(edge));
    rule.add(abs(heard[edge]));
    signs ^= heard[edge];
  }
  const int for_the_least = min(rule.others, kLargestMessage);
  const int for_the_rest = min(rule.for_the_rest(), kLargestMessage);
  // Repeats come last. Other threads have their bits too, so all must have read before any writes.
  if (edges[count - 1].is_repeat) __syncthreads();
#pragma unroll
  for (int edge = 0; edge < EDGES; ++edge) {
    if (edge >= count) break;
    const bool is_repeat = edges[edge].is_repeat;
    if (is_repeat) __syncthreads();
    if (places[edge] < 0) continue;
    const int size = abs(heard[edge]) == rule.least ? for_the_least : for_the_rest;
    const int before = is_repeat ? saturated(totals[places[edge]] - message(edge)) : heard[edge];
    const int total = saturated(before + ((signs ^ heard[edge]) < 0 ? -size : size));
    totals[places[edge]] = total;
    fresh[edge / 4] |= unsigned((total - before) & 255) << 8 * (edge % 4);
  }
#pragma unroll
  for (int n = 0; n < kPacks; ++n) packs[n * kThreads] = fresh[n];
  __syncthreads();
}

// As decode() in ldpc.h. Each block takes every gridDim.x-th word, and has its part of `messages`.
extern "C" __global__ __launch_bounds__(kThreads) void decode_words(
    const Matrix matrix, const signed char* __restrict__ soft, int frames, int is_grouped,
    int most_passes, unsigned* __restrict__ messages, unsigned char* __restrict__ bytes,
    int* __restrict__ passes) {
  extern __shared__ signed char totals[];
  const int bits = matrix.groups * kGroupBits;
  const int information = bits - matrix.layers * kGroupBits;
  messages += Int64(blockIdx.x) * matrix.layers * kPacks * kThreads + threadIdx.x;
  for (int frame = blockIdx.x; frame < frames; frame += gridDim.x) {
    for (int at = threadIdx.x; at < bits; at += kThreads) {
      const int parity = at - information;
      int to = at;
      if (parity >= 0 && !is_grouped) {
        to = information + parity % matrix.layers * kGroupBits + parity / matrix.layers;
      }
      totals[to] = -min(max(int(soft[Int64(frame) * bits + at]), -kLargestInput), kLargestInput);
    }
    __syncthreads();
    int pass = 0;
    while (!satisfies_all(matrix, totals)) {
      if (pass == most_passes) {
        pass = -1;
        break;
      }
      for (int layer = 0; layer < matrix.layers; ++layer) {
        update_layer(matrix, layer, totals, messages + layer * kPacks * kThreads, pass == 0);
      }
      ++pass;
    }
    for (int at = threadIdx.x; at < information / 8; at += kThreads) {
      int byte = 0;
      for (int bit = 0; bit < 8; ++bit) byte = byte << 1 | (totals[8 * at + bit] < 0);
      bytes[Int64(frame) * (information / 8) + at] = byte;
    }
    if (threadIdx.x == 0) passes[frame] = pass;
    __syncthreads();
  }
}
