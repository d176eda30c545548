// Undoes the inner interleavers of EN 300 744 clause 4.3.4. Included once for each target.
//
// A cell's soft bits travel together in eight bytes: its even bits from the first byte on, and its
// odd bits from the fifth.
#if defined(WIDELANE_DVBT_DEINTERLEAVE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef WIDELANE_DVBT_DEINTERLEAVE_INL_H_
#undef WIDELANE_DVBT_DEINTERLEAVE_INL_H_
#else
#define WIDELANE_DVBT_DEINTERLEAVE_INL_H_
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstring>

HWY_BEFORE_NAMESPACE();
namespace widelane::dvbt::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

template <int kCellBits>
class Deinterleaver {
 public:
  // In a hierarchical signal the first two bits of each of a symbol's `cells` are a stream of their
  // own, which comes first.
  Deinterleaver(bool is_hierarchical, int cells)
      : cells_(cells), first_bits_(is_hierarchical ? 2 : kCellBits) {
    choose_bytes(0, first_bits_, choices_[0]);
    choose_bytes(first_bits_, kCellBits, choices_[1]);
  }

  // `order` gives the carrier of each word that the symbol interleaver was given.
  HWY_INLINE void run(const int32_t* carriers, const unsigned short* order,
                      signed char* out) const {
    signed char* second_stream = out + cells_ * first_bits_;
    const int second_bits = kCellBits - first_bits_;
    for (int first = 0; first < cells_; first += kBlock) {
      uint64_t words[2 * kBlock];  // twice over, as the bit interleaver's shifts wrap round
      for (int i = 0; i < kBlock; ++i) std::memcpy(words + i, carriers + 2 * order[first + i], 8);
      std::copy_n(words, kBlock, words + kBlock);
      gather(words, choices_[0], first_bits_, out + first * first_bits_);
      if (second_bits) gather(words, choices_[1], second_bits, second_stream + first * second_bits);
    }
  }

 private:
  static constexpr int kBlock = 126;  // words, within which each bit is shifted by its own amount
  static constexpr int kShifts[] = {0, 63, 105, 42, 21, 84};
  // For each bit of a cell, where it goes from two words to their part of a stream.
  using Choices = int8_t[kCellBits][16];

  // The demultiplexer has dealt a stream's bits to the even bits of a cell, and then to the odd.
  static void choose_bytes(int first_bit, int end_bit, Choices& choices) {
    const int count = end_bit - first_bit;
    std::memset(choices, -128, sizeof choices);  // which chooses a zero
    for (int bit = first_bit; bit < end_bit; ++bit) {
      const int place = (bit - first_bit) / 2 + bit % 2 * count / 2, byte = bit / 2 + bit % 2 * 4;
      choices[bit][place] = byte;
      choices[bit][place + count] = byte + 8;
    }
  }

  static HWY_INLINE void gather(const uint64_t* words, const Choices& choices, int bits,
                                signed char* out) {
    const hn::FixedTag<int8_t, 16> d;
    int8_t block[kBlock * kCellBits + 16];
    for (int word = 0; word < kBlock; word += 2) {
      auto two = hn::Zero(d);
      HWY_UNROLL(6)
      for (int bit = 0; bit < kCellBits; ++bit) {
        const auto* sent = reinterpret_cast<const int8_t*>(words + word + kBlock - kShifts[bit]);
        two = hn::Or(two, hn::TableLookupBytesOr0(hn::LoadU(d, sent), hn::LoadU(d, choices[bit])));
      }
      hn::StoreU(two, d, block + word * bits);
    }
    std::memcpy(out, block, kBlock * bits);
  }

  int cells_, first_bits_;
  Choices choices_[2];  // of each stream
};

}  // namespace widelane::dvbt::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
