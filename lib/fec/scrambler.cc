#include "widelane/fec/scrambler.h"

#include <algorithm>
#include <cstring>

namespace widelane::fec {
namespace {

constexpr uint64_t kEachByte = 0x0101010101010101;

inline uint64_t reverse_each_byte(uint64_t x) {
  x = (x & 0x55 * kEachByte) << 1 | (x >> 1 & 0x55 * kEachByte);
  x = (x & 0x33 * kEachByte) << 2 | (x >> 2 & 0x33 * kEachByte);
  return (x & 0x0F * kEachByte) << 4 | (x >> 4 & 0x0F * kEachByte);
}

inline uint32_t reverse(uint32_t x) { return __builtin_bswap32(uint32_t(reverse_each_byte(x))); }

inline uint64_t read_word(const uint8_t* bytes) {
  uint64_t word;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

template <Packing kPacking>
inline uint64_t load(const uint8_t* items) {
  if (kPacking == Packing::kLowFirst) return read_word(items);
  if (kPacking == Packing::kHighFirst) return reverse_each_byte(read_word(items));
  uint64_t word = 0;
  for (int i = 0; i < 64; i += 8) {
    word |= (read_word(items + i) & kEachByte) * 0x0102040810204080 >> 56 << i;
  }
  return word;
}

// Writes the items with the bits of `change` flipped. Unpacked items keep their upper bits only
// if `whole`.
template <Packing kPacking>
inline void store(const uint8_t* items, uint64_t change, bool whole, uint8_t* out) {
  if (kPacking != Packing::kUnpacked) {
    const uint64_t word =
        read_word(items) ^ (kPacking == Packing::kHighFirst ? reverse_each_byte(change) : change);
    std::memcpy(out, &word, sizeof word);
    return;
  }
  for (int i = 0; i < 64; i += 8) {
    const uint64_t spread = (change >> i & 255) * kEachByte & 0x8040201008040201;
    const uint64_t flips = (spread + 0x7F * kEachByte) >> 7 & kEachByte;
    const uint64_t word = (read_word(items + i) & (whole ? ~0ull : kEachByte)) ^ flips;
    std::memcpy(out + i, &word, sizeof word);
  }
}

// The next 64 values of f, a bit at a time.
uint64_t feedback(uint32_t taps, bool recursive, uint32_t history, uint64_t in) {
  uint64_t sums = 0;
  for (uint32_t n = 0, contents = reverse(history); n < 64; ++n) {
    const uint64_t sum = __builtin_parity(contents & taps);
    contents = contents << 1 | ((in >> n ^ (recursive ? sum : 0)) & 1);
    sums |= sum << n;
  }
  return sums;
}

}  // namespace

Scrambler::Scrambler(Action action, Packing packing, uint32_t taps, int delay,
                     const std::vector<uint8_t>& pattern)
    : pattern_(pattern.size() / 64 + 2), action_(action), packing_(packing), delay_(delay) {
  const bool recursive = action != Action::kDescramble;
  for (uint32_t byte = 0; byte < 256; ++byte) {
    for (int i = 0; i < 4; ++i)
      from_history_[i][byte] = feedback(taps, recursive, byte << 8 * i, 0);
    for (int i = 0; i < 8; ++i) from_input_[i][byte] = feedback(taps, recursive, 0, byte) << 8 * i;
  }
  for (size_t i = 0; i < pattern.size(); ++i)
    pattern_[i / 64] |= uint64_t(pattern[i] & 1) << i % 64;
  if (action == Action::kPattern) period_ = pattern.size();
}

void Scrambler::reset(uint32_t seed) {
  history_ = first_history_ = reverse(seed);
  position_ = 0;
}

// Moves on by `count` bits, from 1 to 64, and returns which of them to flip.
template <Action kAction>
inline uint64_t Scrambler::advance(uint64_t in, int count, uint32_t& history,
                                   uint64_t position) const {
  if (kAction == Action::kPattern) {
    const uint64_t* words = &pattern_[position / 64];
    return words[0] >> position % 64 | words[1] << 1 << (63 - position % 64);
  }
  uint64_t sums = 0;
  if (kAction != Action::kAdditive) {
    for (int i = 0; i < 8; ++i) sums ^= from_input_[i][in >> 8 * i & 255];
  }
  for (int i = 0; i < 4; ++i) sums ^= from_history_[i][history >> 8 * i & 255];
  const uint64_t y = kAction == Action::kAdditive   ? sums
                     : kAction == Action::kScramble ? in ^ sums
                                                    : in;
  const uint64_t delayed = y << delay_ | uint64_t(history) >> (32 - delay_);
  history = uint32_t(count >= 32 ? y >> (count - 32) : (y << 32 | history) >> count);
  return kAction == Action::kAdditive   ? delayed
         : kAction == Action::kScramble ? delayed ^ in
                                        : sums;
}

template <Action kAction, Packing kPacking>
void Scrambler::run(const uint8_t* in, uint8_t* out, size_t items,
                    const std::vector<Reset>& resets) {
  constexpr size_t kItemBits = kPacking == Packing::kUnpacked ? 1 : 8, kWordItems = 64 / kItemBits;
  constexpr bool kAdds = kAction == Action::kAdditive || kAction == Action::kPattern;
  const uint64_t bits = items * kItemBits;
  auto next = resets.begin();
  // How many bits from `bit` on meet no reset, once those that are due have been made.
  const auto quiet = [&](uint64_t bit) {
    for (; next != resets.end() && next->first <= bit; ++next) reset(next->second);
    if (position_ >= period_) history_ = first_history_, position_ = 0;
    return std::min((next == resets.end() ? bits : std::min(next->first, bits)) - bit,
                    period_ - position_);
  };
  for (size_t item = 0; item < items;) {
    if (const uint64_t words = quiet(item * kItemBits) / 64) {
      uint32_t history = history_;
      uint64_t position = position_;
      for (const size_t end = item + words * kWordItems; item < end;
           item += kWordItems, position += 64) {
        const uint64_t change = advance<kAction>(load<kPacking>(in + item), 64, history, position);
        store<kPacking>(in + item, change, kAdds, out + item);
      }
      history_ = history, position_ = position;
      continue;
    }
    // A word that a reset or the end cuts into.
    uint8_t part[kWordItems] = {};
    const size_t size = std::min(kWordItems, items - item);
    std::memcpy(part, in + item, size);
    const uint64_t word = load<kPacking>(part);
    uint64_t change = 0;
    for (size_t done = 0; done < size * kItemBits;) {
      const int count = int(std::min(quiet(item * kItemBits + done), uint64_t(64 - done)));
      change |= (advance<kAction>(word >> done, count, history_, position_) & ~0ull >> (64 - count))
                << done;
      position_ += count, done += count;
    }
    store<kPacking>(part, change, kAdds, part);
    std::memcpy(out + item, part, size);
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
