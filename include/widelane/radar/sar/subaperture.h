// How finely the image of a run of pulses must be sampled, and where.
#pragma once

#include <optional>
#include <vector>

#include "widelane/radar/sar/geometry.h"

namespace widelane::radar {

// What all subapertures of a tile share. The band is in two-way cycles per metre.
struct Sampling {
  double lowest, highest;
  double range_oversampling, beam_oversampling;
};

// Points around the edge of the ground that an image must cover, at most `spacing` apart.
struct Outline {
  std::vector<Vec3> points;
  double spacing;
};

// `across` is level and points to the ground's side of `axis`; `up` completes them.
struct Frame {
  Vec3 centre, axis, across, up;

  // The point at a height with the range and direction cosine of another.
  std::optional<Vec3> twin(Vec3 point, double height) const;
};

struct Pair {
  double range, cosine;
};

struct Subaperture {
  Frame frame;
  double cycles_per_m;
  Pair step, low, high;
  std::vector<Vec3> extremes;  // the few positions that bound the rest

  // With `guard` samples beyond each edge.
  double samples(double guard) const;
  // The number of level planes that heights from `low` to `high` take, or 0 if too many.
  int planes(const Outline& outline, double low_z, double high_z, double highest) const;
  // The margin in this image's coordinates that covers a margin in its parent's.
  Pair inherit(const Subaperture& parent, Pair margin, const Outline& outline) const;
};

// Nothing, if range and direction cosine cannot tell that ground's points apart: under the
// antenna, say. `frame` overrides the choice of one.
std::optional<Subaperture> survey(const Pulse* pulses, int count, const Outline& outline,
                                  const Sampling& sampling, const Beam& beam,
                                  const Frame* frame = nullptr);

// An image that starts at `first` and has no sources or place in the workspace yet.
Polar lay_out(const Subaperture& subaperture, Vec3 anchor, Pair first, int ranges, int beams);

}  // namespace widelane::radar
