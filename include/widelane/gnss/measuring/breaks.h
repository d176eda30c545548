// Notices samples that were dropped without a tag.
//
// After most drops all signals vanish at once, as they also do under a bridge. After a drop of
// whole code periods every channel stays locked, and only the time is wrong. But each carrier has
// then turned by its own Doppler, in a step. Motion turns the carriers smoothly, and the oscillator
// turns them all alike, so neither passes for a drop.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "widelane/gnss/channel.h"

namespace widelane::gnss {

// For each kind, a sample just after the last that was found.
struct Breaks {
  std::optional<Int64> turned_at;    // samples were dropped
  std::optional<Int64> suspect_at;   // the carriers may have turned, and slower signs have to tell
  std::optional<Int64> vanished_at;  // samples were dropped, or the sky was blocked
};

// Watches the records of all channels, whose nominal periods are of the given length.
class BreakDetector {
 public:
  // Of a channel that is locked.
  struct Prompt {
    Int64 tick;  // when it ended, in nominal code periods from the first sample
    Complex64 value;
    float snr;  // as expected
    bool has_phase;
  };

  BreakDetector(double period_samples, double period_s)
      : period_samples_(period_samples), period_s_(period_s) {}

  // Takes one channel's next records.
  void add(const Record* records, size_t count);
  // The breaks that they show, once all before `end_sample` have been added.
  Breaks find(Int64 end_sample);

 private:
  void forget_before(Int64 tick);

  double period_samples_, period_s_;
  std::map<int, std::vector<Prompt>> prompts_;  // by PRN; none is empty
  Int64 end_tick_ = 0;
};

}  // namespace widelane::gnss
