#include "widelane/fec/scrambler.h"

#include <algorithm>
#include <cstring>

namespace widelane::fec {
namespace {

constexpr int kWordBits = 64;
constexpr uint64_t kEachByte = 0x0101010101010101;  // the lowest bit of each byte
constexpr uint64_t kDiagonal = 0x8040201008040201;  // bit i of byte i

// Swaps neighbouring bits, then pairs, then nibbles.
inline uint64_t reverse_each_byte(uint64_t x) {
  constexpr uint64_t kBits = 0x55 * kEachByte, kPairs = 0x33 * kEachByte;
  constexpr uint64_t kNibbles = 0x0F * kEachByte;
  x = ((x & kBits) << 1) | ((x >> 1) & kBits);
  x = ((x & kPairs) << 2) | ((x >> 2) & kPairs);
  return ((x & kNibbles) << 4) | ((x >> 4) & kNibbles);
}

inline uint32_t reverse(uint32_t x) { return __builtin_bswap32(uint32_t(reverse_each_byte(x))); }

inline uint64_t read_word(const uint8_t* bytes) {
  uint64_t word;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

// The lowest bit of byte i becomes bit i: the product moves each of them into the top byte.
inline uint64_t gather_bits(uint64_t bytes) {
  return ((bytes & kEachByte) * 0x0102040810204080) >> 56;
}

// Bit i becomes the lowest bit of byte i. Each byte gets a copy and keeps its own bit, and adding
// 0x7F carries that bit to the byte's top.
inline uint64_t spread_bits(uint8_t bits) {
  const uint64_t own = (bits * kEachByte) & kDiagonal;
  return ((own + 0x7F * kEachByte) >> 7) & kEachByte;
}

// The next 64 bits of the items, with the earliest lowest.
template <Packing kPacking>
inline uint64_t load(const uint8_t* items) {
  if (kPacking == Packing::kLowFirst) return read_word(items);
  if (kPacking == Packing::kHighFirst) return reverse_each_byte(read_word(items));
  uint64_t word = 0;
  for (int i = 0; i < kWordBits; i += 8) word |= gather_bits(read_word(items + i)) << i;
  return word;
}

// Writes the items with the bits of `flips` inverted. The seven upper bits of unpacked items are
// either kept or cleared.
template <Packing kPacking>
inline void store(const uint8_t* items, uint64_t flips, bool keeps_upper_bits, uint8_t* out) {
  if (kPacking != Packing::kUnpacked) {
    if (kPacking == Packing::kHighFirst) flips = reverse_each_byte(flips);
    const uint64_t word = read_word(items) ^ flips;
    std::memcpy(out, &word, sizeof word);
    return;
  }
  const uint64_t kept = keeps_upper_bits ? ~0ull : kEachByte;
  for (int i = 0; i < kWordBits; i += 8) {
    const uint64_t word = (read_word(items + i) & kept) ^ spread_bits(uint8_t(flips >> i));
    std::memcpy(out + i, &word, sizeof word);
  }
}

// The next 64 values of f, worked out a bit at a time to fill the tables.
uint64_t feedback(uint32_t taps, bool is_recursive, uint32_t history, uint64_t in) {
  uint64_t sums = 0;
  uint32_t contents = reverse(history);
  for (int n = 0; n < kWordBits; ++n) {
    const uint64_t sum = __builtin_parity(contents & taps);
    uint32_t entering = (in >> n) & 1;
    if (is_recursive) entering ^= sum;
    contents = (contents << 1) | entering;
    sums |= sum << n;
  }
  return sums;
}

}  // namespace

Scrambler::Scrambler(Action action, Packing packing, uint32_t taps, int delay,
                     const std::vector<uint8_t>& pattern)
    // advance() reads two words of the pattern, even at its end.
    : pattern_(pattern.size() / kWordBits + 2), action_(action), packing_(packing), delay_(delay) {
  const bool is_recursive = action != Action::kDescramble;
  for (uint32_t byte = 0; byte < 256; ++byte) {
    for (size_t i = 0; i < from_history_.size(); ++i) {
      from_history_[i][byte] = feedback(taps, is_recursive, byte << (8 * i), 0);
    }
    for (size_t i = 0; i < from_input_.size(); ++i) {
      from_input_[i][byte] = feedback(taps, is_recursive, 0, byte) << (8 * i);
    }
  }
  for (size_t i = 0; i < pattern.size(); ++i) {
    pattern_[i / kWordBits] |= uint64_t(pattern[i] & 1) << (i % kWordBits);
  }
  if (action == Action::kPattern) period_ = pattern.size();
}

void Scrambler::reset(uint32_t seed) {
  history_ = seed_history_ = reverse(seed);
  position_ = 0;
}

template <Action kAction>
inline uint64_t Scrambler::advance(uint64_t in, int count, uint32_t& history,
                                   uint64_t position) const {
  if (kAction == Action::kPattern) {
    const uint64_t* words = &pattern_[position / kWordBits];
    const int skipped = position % kWordBits;
    // The second word is shifted twice, since one shift by 64 would be undefined.
    return (words[0] >> skipped) | ((words[1] << 1) << (kWordBits - 1 - skipped));
  }
  // f, y and the delayed y are those of the equations in the header.
  uint64_t f = 0;
  if (kAction != Action::kAdditive) {
    for (int i = 0; i < kWordBits / 8; ++i) f ^= from_input_[i][(in >> (8 * i)) & 0xFF];
  }
  for (int i = 0; i < kRegisterBits / 8; ++i) f ^= from_history_[i][(history >> (8 * i)) & 0xFF];
  uint64_t y = in;
  if (kAction == Action::kAdditive) y = f;
  if (kAction == Action::kScramble) y = in ^ f;
  const uint64_t delayed = (y << delay_) | (uint64_t(history) >> (kRegisterBits - delay_));
  if (count >= kRegisterBits) {
    history = uint32_t(y >> (count - kRegisterBits));
  } else {
    history = uint32_t(((y << kRegisterBits) | history) >> count);
  }
  if (kAction == Action::kAdditive) return delayed;
  if (kAction == Action::kScramble) return delayed ^ in;
  return f;
}

template <Action kAction, Packing kPacking>
void Scrambler::run(const uint8_t* in, uint8_t* out, size_t items,
                    const std::vector<Reset>& resets) {
  constexpr size_t kItemBits = kPacking == Packing::kUnpacked ? 1 : 8;
  constexpr size_t kWordItems = kWordBits / kItemBits;
  // GNU Radio's additive scrambler keeps an unpacked item's upper bits, and its others do not.
  constexpr bool kKeepsUpperBits = kAction == Action::kAdditive || kAction == Action::kPattern;
  const uint64_t bits = items * kItemBits;
  auto next_reset = resets.begin();
  // Makes the resets that are due at that bit, and returns how many bits can go before another.
  const auto reset_and_look_ahead = [&](uint64_t bit) {
    for (; next_reset != resets.end() && next_reset->bit <= bit; ++next_reset) {
      reset(next_reset->seed);
    }
    if (position_ >= period_) {
      history_ = seed_history_;
      position_ = 0;
    }
    const uint64_t end = next_reset == resets.end() ? bits : std::min(next_reset->bit, bits);
    return std::min(end - bit, period_ - position_);
  };
  for (size_t item = 0; item < items;) {
    const uint64_t whole_words = reset_and_look_ahead(item * kItemBits) / kWordBits;
    if (whole_words > 0) {
      uint32_t history = history_;
      uint64_t position = position_;
      for (const size_t end = item + whole_words * kWordItems; item < end; item += kWordItems) {
        const uint64_t word = load<kPacking>(in + item);
        const uint64_t flips = advance<kAction>(word, kWordBits, history, position);
        store<kPacking>(in + item, flips, kKeepsUpperBits, out + item);
        position += kWordBits;
      }
      history_ = history;
      position_ = position;
      continue;
    }
    // A reset or the end of the items cuts into this word, so it is copied and done in parts.
    uint8_t copy[kWordItems] = {};
    const size_t size = std::min(kWordItems, items - item);
    std::memcpy(copy, in + item, size);
    const uint64_t word = load<kPacking>(copy);
    uint64_t flips = 0;
    for (size_t done = 0; done < size * kItemBits;) {
      const uint64_t before_reset = reset_and_look_ahead(item * kItemBits + done);
      const int count = int(std::min(before_reset, uint64_t(kWordBits - done)));
      const uint64_t count_mask = ~0ull >> (kWordBits - count);
      flips |= (advance<kAction>(word >> done, count, history_, position_) & count_mask) << done;
      position_ += count;
      done += count;
    }
    store<kPacking>(copy, flips, kKeepsUpperBits, copy);
    std::memcpy(out + item, copy, size);
    item += size;
  }
}

template <Action kAction>
void Scrambler::run(const uint8_t* in, uint8_t* out, size_t items,
                    const std::vector<Reset>& resets) {
  switch (packing_) {
    case Packing::kUnpacked:
      return run<kAction, Packing::kUnpacked>(in, out, items, resets);
    case Packing::kHighFirst:
      return run<kAction, Packing::kHighFirst>(in, out, items, resets);
    case Packing::kLowFirst:
      return run<kAction, Packing::kLowFirst>(in, out, items, resets);
  }
}

void Scrambler::process(const uint8_t* in, uint8_t* out, size_t items,
                        const std::vector<Reset>& resets) {
  switch (action_) {
    case Action::kAdditive:
      return run<Action::kAdditive>(in, out, items, resets);
    case Action::kScramble:
      return run<Action::kScramble>(in, out, items, resets);
    case Action::kDescramble:
      return run<Action::kDescramble>(in, out, items, resets);
    case Action::kPattern:
      return run<Action::kPattern>(in, out, items, resets);
  }
}

}  // namespace widelane::fec
