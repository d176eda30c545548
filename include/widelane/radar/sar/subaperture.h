// How finely the image of a run of pulses must be sampled, and where.
#pragma once

#include <optional>
#include <vector>

#include "widelane/radar/sar/geometry.h"

namespace widelane::radar {

// What all subapertures of a tile share. `lowest` and `highest` are the edges of the band, as
// two-way wavenumbers in cycles per metre.
struct Sampling {
  double lowest, highest;
  double range_oversampling, beam_oversampling;
};

// Points around the edge of the ground that an image must cover, at most `spacing` apart.
struct Outline {
  std::vector<Vec3> points;
  double spacing;
};

// The axes of a subaperture image. `across` is level and points to the ground's side of `axis`;
// `up` completes them.
struct Frame {
  Vec3 centre, axis, across, up;

  // The point at `height` that has the range and direction cosine of `point`, and so the same
  // sample of an image. There is none if it would lie nearly under the axis.
  std::optional<Vec3> at_height(Vec3 point, double height) const;
};

// A place, a step or a margin in a subaperture image's two coordinates.
struct RangeCosine {
  double range, cosine;
};

// The lattice that the image of a run of pulses needs, from `low` to `high` by `step`.
struct Subaperture {
  Frame frame;
  double cycles_per_m;  // the middle of the image's band in range
  RangeCosine step, low, high;
  std::vector<Vec3> extremes;  // the few positions that bound the rest

  // Roughly how many samples the image has, with `guard` of them beyond each edge.
  double samples(double guard) const;
  // The number of level planes that heights from `low_z` to `high_z` take at the wavenumber
  // `highest`, or 0 if that is too many.
  int planes(const Outline& outline, double low_z, double high_z, double highest) const;
  // The margin in this image's coordinates that covers a margin in its parent's.
  RangeCosine margin_for(const Subaperture& parent, RangeCosine margin,
                         const Outline& outline) const;
};

// Finds the lattice for some pulses and the ground within an outline. There is none if range and
// direction cosine cannot tell that ground's points apart, as under the antenna. `frame` is chosen
// here unless it is given.
std::optional<Subaperture> survey(const Pulse* pulses, int count, const Outline& outline,
                                  const Sampling& sampling, const Beam& beam,
                                  const Frame* frame = nullptr);

// An image on that lattice which starts at `first`. It has no sources or place in the workspace
// yet.
Polar lay_out(const Subaperture& subaperture, Vec3 anchor, RangeCosine first, int ranges,
              int beams);

}  // namespace widelane::radar
