// Turns the interleaved channels of a file into rows.
#pragma once

#include "widelane/rows.h"

namespace widelane::recording {

// Splits `count` frames of `channels` samples, each 4 or 8 bytes long, into one row a channel.
void deinterleave(const void* frames, size_t count, size_t channels, size_t sample_bytes,
                  void* const* rows);

}  // namespace widelane::recording
