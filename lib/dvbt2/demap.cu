// As demap_blocks() in demap.h, in two steps. Each has a row of the grid for each word.
#include "widelane/dvbt2/demap.h"

using namespace widelane;
using namespace widelane::dvbt2;

// The soft bits of one axis, which go to soft[0], soft[2 stride] and so on.
template <int kAxisBits>
__device__ void demap_axis(float own, float other, float both, float p, float q, signed char* soft,
                           int stride) {
  constexpr int kLevels = 1 << kAxisBits;
  constexpr float kRounding = 0x1.8p23f, kNoCost = 3e38f;
  const float half_per_other = 0.5f / (other + 1e-20f);
  float least[kAxisBits][2];
  WIDELANE_UNROLL for (int bit = 0; bit < kAxisBits; ++bit) least[bit][0] = least[bit][1] = kNoCost;
  WIDELANE_UNROLL for (int level = 0; level < kLevels; ++level) {
    const float a = kLevels - 1 - 2 * level, pull = q - both * a;
    const float pairs = clampf(pull * half_per_other - 0.5f, -kLevels / 2, kLevels / 2 - 1);
    const float b = 2 * ((pairs + kRounding) - kRounding) + 1;
    const float cost = a * (own * a - 2 * p) + b * (other * b - 2 * pull);
    WIDELANE_UNROLL for (int bit = 0; bit < kAxisBits; ++bit) {
      float& best = least[bit][(level ^ level >> 1) >> (kAxisBits - 1 - bit) & 1];
      best = lesserf(best, cost);
    }
  }
  WIDELANE_UNROLL for (int bit = 0; bit < kAxisBits; ++bit) {
    const float steps = clampf((least[bit][0] - least[bit][1]) * ldpc::kStepsPerNat, -127, 127);
    soft[2 * bit * stride] = int((steps + kRounding) - kRounding);
  }
}

// All soft bits of a point, `stride` apart, from its two parts and their weights.
template <int kAxisBits>
__device__ void demap(const Mapping& mapping, float re, float re_weight, float im, float im_weight,
                      signed char* soft, int stride) {
  const float c = mapping.cosine, s = mapping.sine;
  const float first = re_weight * c * c + im_weight * s * s;
  const float second = re_weight * s * s + im_weight * c * c;
  const float both = (im_weight - re_weight) * c * s, p = re * c + im * s, q = im * c - re * s;
  demap_axis<kAxisBits>(first, second, both, p, q, soft, stride);
  demap_axis<kAxisBits>(second, first, both, q, p, soft + stride, stride);
}

extern "C" __global__ void gather_cells(Int64 count, const Frame frame, const int* places,
                                        const int* partners, Cell* cells) {
  const int n = blockIdx.x * blockDim.x + threadIdx.x;
  if (n < count) cells[n] = cell_at(frame, places[n] / int(frame.carriers), places[n], partners[n]);
}

// Fills `planes` [word, bit of a point, point].
extern "C" __global__ void demap_points(Int64 count, const Mapping mapping,
                                        const Cell* __restrict__ cells,
                                        const Block* __restrict__ blocks,
                                        const int* __restrict__ order, signed char* planes) {
  const int point = blockIdx.x * blockDim.x + threadIdx.x;
  if (point >= count) return;
  const Block block = blocks[blockIdx.y];
  const int next = (point + mapping.is_rotated) % mapping.cells;
  const Cell a = cells[place_of(block, mapping.cells, order[point])];
  const Cell b = cells[place_of(block, mapping.cells, order[next])];
  signed char* soft = planes + blockIdx.y * count * mapping.cell_bits + point;
  switch (mapping.cell_bits) {
    case 2:
      return demap<1>(mapping, a.re, a.weight, b.im, b.weight, soft, mapping.cells);
    case 4:
      return demap<2>(mapping, a.re, a.weight, b.im, b.weight, soft, mapping.cells);
    case 6:
      return demap<3>(mapping, a.re, a.weight, b.im, b.weight, soft, mapping.cells);
    default:
      return demap<4>(mapping, a.re, a.weight, b.im, b.weight, soft, mapping.cells);
  }
}

extern "C" __global__ void order_bits(Int64 count, const signed char* __restrict__ planes,
                                      const unsigned short* __restrict__ sources,
                                      signed char* soft) {
  const int bit = blockIdx.x * blockDim.x + threadIdx.x;
  if (bit < count) soft[blockIdx.y * count + bit] = planes[blockIdx.y * count + sources[bit]];
}
