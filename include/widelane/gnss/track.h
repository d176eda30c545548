// The correlator bank on the CPU. track.cc explains the method.
#pragma once

#include <functional>

#include "widelane/gnss/channel.h"
#include "widelane/rows.h"

namespace widelane::gnss {

// Floats that a row of run edges or signs needs beyond one for each chip, for whole vectors.
// That is two of the widest, and the edge that ends the last run.
constexpr int kTablePadding = 33;

// One call's consecutive blocks. The caller owns all the memory.
struct TrackJob {
  Setup setups[kMaxSignals];
  int signals;
  int length;  // samples in a block
  int blocks;
  Int64 first_sample;
  const float* edges;      // [channel][slot_floats]: the chip at which each run starts
  const float* signs;      // [channel][slot_floats]: its chips' sign
  Channel* channels;       // [channel]
  Complex128* statistics;  // [kWindowBlocks - 1 + blocks][shape][statistics_size], history first
  Record* records;         // [channel][capacity]
  Complex64* sums;         // [channel][capacity][element][lag]
  float* scratch;          // [threads][scratch_floats]
  int threads;
  std::function<void()> meanwhile;  // as for parallel_for()
};

// The working memory that each thread needs for blocks of `length` samples.
size_t scratch_floats(const Setup& setup, int length);

// Tracks every channel through `blocks` consecutive blocks. Threads do not change the result.
void track(const Rows& rows, const TrackJob& job);

}  // namespace widelane::gnss
