// Plans the cheapest way from a run of pulses to the pixels of a tile.
//
// Fast factorized back-projection forms coarse images of short runs of pulses, merges those into
// finer images of longer runs, and projects the last onto the pixels. Each merge is planned only
// where it costs less than the pulses would by themselves. Costs count projections of one pulse
// onto one point.
#pragma once

#include <vector>

#include "widelane/radar/sar/subaperture.h"

namespace widelane::radar {

// How the merges may be made.
struct Factoring {
  Sampling sampling;
  double image_cost;  // of interpolating in a subaperture image, where a pulse costs 1
  // In samples of workspace: what no plan exceeds, and what is filled between passes over the tile.
  double most_samples, batch_samples;
  int base;  // of the merges; 0 projects every pulse by itself
  int taps;  // of the interpolator
};

// The first two form subaperture images, and the others add to the pixels.
enum StepKind { kFromPulses, kFromImages, kProjectPulses, kProjectImages };

// Forms or projects `count` images or pulses.
struct Step {
  int kind, first, count;
};

struct Plan {
  std::vector<Polar> images;
  std::vector<Step> steps;
  Int64 samples = 0;  // of workspace
  double cost = 0;
  double hindered_cost = 0;  // the part that is owed to the ground track or to rough ground
};

// `bins` are those that hold the swath. The result is false only if the pulse's swath or beam
// misses the whole tile.
bool reaches(const Pulse& pulse, int bins, const Beam& beam, const Tile& tile);

Plan make_plan(const Pulse* pulses, int count, int bins, const Beam& beam, const Tile& tile,
               const Factoring& factoring);

}  // namespace widelane::radar
