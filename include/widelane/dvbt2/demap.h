// From DVB-T2's interleaved cells to the soft bits of each code word.
#pragma once

#include "widelane/fec/ldpc.h"

namespace widelane::dvbt2 {

constexpr int kColumns = 5;  // that a block takes in the time interleaver

// What the equaliser knows of a cell that was received as y through h, over the noise's power.
struct Cell {
  float re, im;  // of y conj(h)
  float weight;  // |h|^2
};

// Where a word's cells lie. The cell interleaver moves them on by `shift`, and they then fill the
// columns of the time interleaver.
struct Block {
  int first, shift, per_row, per_column;
};

// With a rotation, a point's imaginary part is sent in the next cell.
struct Mapping {
  int cells, cell_bits, is_rotated;
  float cosine, sine;  // of the rotation, times half the distance between points
};

// `order` is where the cell interleaver puts the cell in the first block.
WIDELANE_SHARED int place_of(const Block& block, int cells, int order) {
  const int rows = cells / kColumns;
  int row = order + block.shift;
  row -= row >= cells ? cells : 0;
  const int column = (row >= rows) + (row >= 2 * rows) + (row >= 3 * rows) + (row >= 4 * rows);
  return block.first + (row - column * rows) * block.per_row + column * block.per_column;
}

// The soft bits of one axis, which go to soft[0], soft[2 stride] and so on. A point at the odd
// levels a on this axis and b on the other costs  own a^2 + other b^2 + 2 both a b - 2 (p a + q b)
// nats. The best b for each a is found by rounding, so this is the exact max-log rule.
template <int kAxisBits>
WIDELANE_SHARED void demap_axis(float own, float other, float both, float p, float q,
                                signed char* soft, int stride) {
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
WIDELANE_SHARED void demap(const Mapping& mapping, float re, float re_weight, float im,
                           float im_weight, signed char* soft, int stride) {
  const float c = mapping.cosine, s = mapping.sine;
  const float first = re_weight * c * c + im_weight * s * s;
  const float second = re_weight * s * s + im_weight * c * c;
  const float both = (im_weight - re_weight) * c * s, p = re * c + im * s, q = im * c - re * s;
  demap_axis<kAxisBits>(first, second, both, p, q, soft, stride);
  demap_axis<kAxisBits>(second, first, both, q, p, soft + stride, stride);
}

// Fills `soft` [block, bit]. Bit n of a word is bit sources[n] / cells of its point
// sources[n] % cells.
void demap_blocks(const Mapping& mapping, const Cell* cells, const Block* blocks, int count,
                  const int* order, const unsigned short* sources, signed char* soft, int threads);

}  // namespace widelane::dvbt2
