// Notices bit edges that have moved by a few periods, although the bits still decode.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

namespace widelane::gnss {

// At a transition, the prompt on either side of the edge should have its own bit's sign.
class BitEdges {
 public:
  // Decides `count` bits of so many prompts each, and returns them as the digits 0 and 1.
  std::string take(const float* prompts, int count, int periods) {
    keep(kKeptBits);
    std::string digits;
    for (int bit = 0; bit < count; ++bit, prompts += periods) {
      float sum = 0;
      for (int i = 0; i < periods; ++i) sum += prompts[i];
      digits += sum < 0 ? '1' : '0';
      bits_.push_back({float((sum > 0) - (sum < 0)), prompts[0], prompts[periods - 1]});
    }
    return digits;
  }

  // By the last `steady` bits. They are summed back from the latest, so that a move at any time
  // shows.
  bool have_moved(size_t steady) {
    keep(steady);
    float after = 0, before = 0, transitions = 0;
    for (int i = int(bits_.size()) - 1; i > 0; --i) {
      const float step = (bits_[i].sign - bits_[i - 1].sign) / 2;
      after += step * bits_[i].first;
      before -= step * bits_[i - 1].last;
      transitions += step * step;
      const float against = std::min({after, before, 0.f});
      const bool is_clear = against * against > kSigmas * kSigmas * transitions;
      if (is_clear && transitions >= kLeastTransitions) return true;
    }
    return false;
  }

 private:
  static constexpr size_t kKeptBits = 200;
  static constexpr float kSigmas = 5;          // so that it does not happen by chance
  static constexpr int kLeastTransitions = 3;  // so that one pulse is not enough

  struct Bit {
    float sign, first, last;  // those two of its prompts
  };

  void keep(size_t count) {
    bits_.erase(bits_.begin(), bits_.end() - std::min(count, bits_.size()));
  }

  std::vector<Bit> bits_;
};

}  // namespace widelane::gnss
