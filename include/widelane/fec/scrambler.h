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
#include <utility>
#include <vector>

namespace widelane::fec {

enum class Action { kAdditive, kScramble, kDescramble, kPattern };
enum class Packing { kUnpacked, kHighFirst, kLowFirst };

class Scrambler {
 public:
  using Reset = std::pair<uint64_t, uint32_t>;  // a bit of this call, and the seed from there on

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
  template <Action kAction>
  uint64_t advance(uint64_t in, int count, uint32_t& history, uint64_t position) const;
  template <Action kAction, Packing kPacking>
  void run(const uint8_t* in, uint8_t* out, size_t items, const std::vector<Reset>& resets);
  template <Action kAction>
  void run(const uint8_t* in, uint8_t* out, size_t items, const std::vector<Reset>& resets);

  // Words have their earliest bit lowest. Feedback is linear, so each byte's part is looked up.
  using Table = std::array<uint64_t, 256>;
  std::array<Table, 4> from_history_;
  std::array<Table, 8> from_input_;
  std::vector<uint64_t> pattern_;
  Action action_;
  Packing packing_;
  int delay_;
  uint32_t first_history_ = 0, history_ = 0;
  uint64_t period_ = UINT64_MAX, position_ = 0;
};

}  // namespace widelane::fec
