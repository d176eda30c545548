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

// A frame's arrays [symbol, carrier]. Without MISO, `differences` is null and `sums` is the
// response.
struct Frame {
  const Complex64 *spectra, *sums, *differences;
  const float* trust;  // for each symbol, one over the power of its noise
  Int64 carriers;
};

// The cell at a place in those arrays. In MISO, which is Alamouti's code, the second transmitters
// send its conjugate at `partner`.
WIDELANE_SHARED Cell cell_at(const Frame& frame, int symbol, int place, int partner) {
  const float trust = frame.trust[symbol];
  const Complex64 y = frame.spectra[place];
  Complex64 h = frame.sums[place];
  Cell crossed = {0, 0, 0};
  if (frame.differences) {
    h = {(h.re + frame.differences[place].re) / 2, (h.im + frame.differences[place].im) / 2};
    const float half = place < partner ? 0.5f : -0.5f;
    const Complex64 z = frame.spectra[partner], sum = frame.sums[partner];
    const Complex64 g = {half * (sum.re - frame.differences[partner].re),
                         half * (sum.im - frame.differences[partner].im)};
    crossed = {z.re * g.re + z.im * g.im, z.re * g.im - z.im * g.re, g.re * g.re + g.im * g.im};
  }
  return {trust * (y.re * h.re + y.im * h.im + crossed.re),
          trust * (y.im * h.re - y.re * h.im + crossed.im),
          trust * (h.re * h.re + h.im * h.im + crossed.weight)};
}

#ifndef __CUDACC__
// That of each of `count` places.
void gather_cells(const Frame& frame, const int* places, const int* partners, int count,
                  Cell* cells);

// Fills `soft` [block, bit] by the exact max-log rule. A point at the odd levels a on one axis and
// b on the other costs  own a^2 + other b^2 + 2 both a b - 2 (p a + q b)  nats, and the best b for
// each a is found by rounding. Bit n of a word is bit sources[n] / cells of its point
// sources[n] % cells.
void demap_blocks(const Mapping& mapping, const Cell* cells, const Block* blocks, int count,
                  const int* order, const unsigned short* sources, signed char* soft, int threads);
#endif

}  // namespace widelane::dvbt2
