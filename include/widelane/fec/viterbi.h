// The Viterbi decoder. It decodes overlapping windows independently, one in each lane or thread.
//
// A window starts with all states equal and is traced back from its best state. Among equally
// likely paths it takes the one with a zero at the last bit where they differ, so every back end
// gives the same bits. The caller pads frames to say how they start and end.
#pragma once

#include "widelane/fec/coding.h"

namespace widelane::fec {

// Lengths are in steps, one for each decoded bit. The GPU writes a segment's bits in 32-bit words,
// and the CPU traces back 16 at a time.
constexpr int kSegmentUnit = 32, kOverlapUnit = 16;
// The longest segment with its two overlaps. In 32 bits, no metric can overflow within that.
constexpr int kMaxWindow = 16384;

// A row is `overlap` steps, `windows` segments, and `overlap` more steps.
struct Windows {
  size_t rows, windows;
  size_t segment, overlap;
  size_t steps;  // of each row's segments, those that were really sent
};

// Soft values that are not zero, and those whose sign contradicts the decoded bits.
struct Tally {
  uint64_t compared = 0, wrong = 0;
};

// A positive soft value means 1. `bits` gets every segment's, high bit first.
Tally decode(const Code& code, const Windows& layout, const int8_t* soft, uint8_t* bits,
             int threads);

}  // namespace widelane::fec
