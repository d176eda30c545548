// Scramblers, 64 bits at a time.
//
// A register holds the last 32 bits of a sequence y, and f[n] is the sum of y[n - t] over its taps:
//   additive:    y[n] = f[n],         out[n] = in[n] + y[n - delay]
//   scramble:    y[n] = in[n] + f[n], out[n] = y[n - delay]
//   descramble:  y[n] = in[n],        out[n] = in[n] + f[n]
// Bit t - 1 of `taps` and of a seed stands for y[n - t].
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace widelane::fec {

constexpr int kRegisterBits = 32;

enum class Action { kAdditive, kScramble, kDescramble, kPattern };
enum class Packing { kUnpacked, kHighFirst, kLowFirst };

class Scrambler {
 public:
  struct Reset {
    uint64_t bit;  // counted from the start of the call
    uint32_t seed;
  };

  // kPattern adds `pattern`, a bit in each entry, whose length is the period.
  Scrambler(Action action, Packing packing, uint32_t taps, int delay,
            const std::vector<uint8_t>& pattern);

  // The register returns to its seed `period` bits after each reset; zero means never.
  void set_period(uint64_t period) {
    if (action_ != Action::kPattern) period_ = period ? period : UINT64_MAX;
  }
  void reset(uint32_t seed);

  // Resets come in order. Unpacked items carry their bit in the lowest place.
  void process(const uint8_t* in, uint8_t* out, size_t items, const std::vector<Reset>& resets);

 private:
  // Moves on by `count` bits, from 1 to 64, and returns which of them to flip. The caller holds the
  // history and the position, so that they can stay in registers.
  template <Action kAction>
  uint64_t advance(uint64_t in, int count, uint32_t& history, uint64_t position) const;
  template <Action kAction, Packing kPacking>
  void run(const uint8_t* in, uint8_t* out, size_t items, const std::vector<Reset>& resets);
  template <Action kAction>
  void run(const uint8_t* in, uint8_t* out, size_t items, const std::vector<Reset>& resets);

  // Words have their earliest bit lowest. Feedback is linear, so each byte's part is looked up.
  using Table = std::array<uint64_t, 256>;
  std::array<Table, kRegisterBits / 8> from_history_;
  std::array<Table, 8> from_input_;
  std::vector<uint64_t> pattern_;
  Action action_;
  Packing packing_;
  int delay_;
  uint32_t history_ = 0;       // the register, with its oldest bit lowest
  uint32_t seed_history_ = 0;  // what a reset puts there
  uint64_t period_ = UINT64_MAX;
  uint64_t position_ = 0;  // bits since the last reset
};

}  // namespace widelane::fec
