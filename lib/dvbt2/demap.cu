// As demap_blocks() in demap.h, in two steps. Each has a row of the grid for each word.
#include "widelane/dvbt2/demap.h"

using namespace widelane;
using namespace widelane::dvbt2;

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
