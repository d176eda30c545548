// Convolutional encoding, puncturing and soft values.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace widelane::fec {

constexpr int kMinConstraint = 3, kMaxConstraint = 9, kMaxOutputs = 4;

// The size of the soft value of a bit that is certain. The decoder reads -128 as -127, so that
// ones and zeros weigh the same.
constexpr int kCertain = 127;

// A convolutional code. A polynomial's top bit taps the newest input. Bit i of `inverted` inverts
// output i.
class Code {
 public:
  Code(int constraint, const std::vector<unsigned>& polynomials, unsigned inverted);

  // The label of the trellis branch with that content of the shift register: bit i is output i,
  // before inversion.
  unsigned label(unsigned contents) const;

  // Encodes bytes, high bit first, that follow the byte `previous`. Each gives outputs() bytes,
  // low bit first. `coded` needs kEncodeSlack bytes more, since whole words are written.
  void encode(const uint8_t* bytes, size_t count, uint8_t previous, uint8_t* coded) const;
  static constexpr int kEncodeSlack = sizeof(uint32_t) - 1;

  int outputs() const { return int(polynomials.size()); }

  const int constraint;
  const std::vector<unsigned> polynomials;
  const unsigned inverted;

 private:
  // What a byte adds to the outputs of its own eight steps, and to those of the next eight.
  std::array<uint32_t, 256> from_current_, from_previous_;
};

// Rows of bytes, `stride` apart.
template <class T>
struct Grid {
  T* data;
  size_t stride;
  T* operator[](size_t row) const { return data + row * stride; }
};

// A cyclic pattern of the code's outputs that are sent (1) or left out (0). Each row holds
// `count` outputs, of which the first meets entry `phase` of the pattern.
class Puncturing {
 public:
  explicit Puncturing(const std::vector<uint8_t>& pattern);
  size_t period() const { return pattern_.size(); }
  // How many of `count` outputs are sent.
  size_t kept(size_t phase, size_t count) const;
  void puncture(Grid<const int8_t> all, Grid<int8_t> sent, size_t rows, size_t phase,
                size_t count) const;
  // What was left out becomes zero.
  void depuncture(Grid<const int8_t> sent, Grid<int8_t> all, size_t rows, size_t phase,
                  size_t count) const;

  // The byte shuffles for one 128-bit vector of outputs, from one phase of the pattern on.
  static constexpr size_t kMoveBytes = 16;
  struct Move {
    uint8_t gather[kMoveBytes];  // for each value that is sent, the output that it is
    uint8_t spread[kMoveBytes];  // for each output, the value that is sent for it
    uint32_t kept;               // how many are sent
  };

 private:
  std::vector<uint8_t> pattern_;
  std::vector<size_t> kept_before_;
  std::vector<Move> moves_;  // one for each phase
};

// Rounds values times `scale` to -127..127; NaN becomes zero. A scale of zero is chosen to suit
// the values' geometric mean, which neither erasures nor a few huge values disturb.
void quantise(const float* values, size_t count, float scale, int8_t* soft);

}  // namespace widelane::fec
