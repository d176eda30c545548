#include "widelane/radar/sar/subaperture.h"

#include <algorithm>

#include "widelane/radar/sar/project.h"

namespace widelane::radar {
namespace {

constexpr double kHuge = 1e300;
constexpr double kHeightError = 0.01;  // of the amplitude from having few planes, which is -40 dB
constexpr double kMostSamples = 1e9;   // in an image, which is indexed with 32 bits

// Range and cosine fold over in the vertical plane through the axis, so the ground must lie well to
// one side of it. These margins are not derived; qa_sar.py holds them to 40 dB on many paths.
constexpr double kSidewaysOfPath = 0.4;    // the least cosine between `across` and a line of sight
constexpr double kSidewaysOfLook = 0.1;    // the same for an axis that is not the flight direction
constexpr double kSidewaysOfNadir = 0.01;  // the least distance to the side, over the height
constexpr double kSidewaysAtHeight = 0.5;  // the share of it that another height must keep
constexpr double kStepToFold = 0.03;       // the longest step on the ground, as a share of it

// A shorter run of pulses varies little, so fewer of its positions and of the outline's are tried.
constexpr int kLongRun = 64;
constexpr int kShortRunParts = 2, kLongRunParts = 8;

// A point's coordinates in a frame, their gradients, and the moves over level ground that change
// one coordinate by 1 and keep the other.
struct Local {
  RangeCosine at;
  Vec3 range_gradient, cosine_gradient, per_range, per_cosine;

  Local(const Frame& frame, Vec3 point) {
    const Vec3 ray = point - frame.centre;
    at.range = length(ray);
    const Vec3 g = range_gradient = ray * (1 / at.range);
    at.cosine = dot(g, frame.axis);
    const Vec3 h = cosine_gradient = (frame.axis - g * at.cosine) * (1 / at.range);
    const double inverse = 1 / (g.x * h.y - g.y * h.x);
    per_range = Vec3{h.y, -h.x, 0} * inverse, per_cosine = Vec3{-g.y, g.x, 0} * inverse;
  }
};

Vec3 mean(const Pulse* pulses, int count) {
  Vec3 sum{};
  for (int n = 0; n < count; ++n) sum = sum + (pulses[n].position - pulses[0].position);
  return pulses[0].position + sum * (1.0 / count);
}

// The frame with that axis, unless the axis is steeper than 45 degrees or a point is too near the
// fold. `sideways` is the least cosine allowed between `across` and the way to any point.
std::optional<Frame> frame_about(Vec3 centre, Vec3 axis, const Outline& outline, double sideways) {
  const double level = hypot(axis.x, axis.y);
  if (!(level > fabs(axis.z))) return {};
  Frame frame{centre, axis * (1 / length(axis)), {-axis.y / level, axis.x / level, 0}, {}};
  if (dot(outline.points[0] - centre, frame.across) < 0) frame.across = frame.across * -1;
  const Vec3 up = Vec3{0, 0, 1} - frame.axis * frame.axis.z;
  frame.up = up * (1 / length(up));
  for (const Vec3& point : outline.points) {
    const Vec3 ray = point - centre;
    const double across = dot(ray, frame.across);
    const double least = sideways * sideways * (ray.x * ray.x + ray.y * ray.y);
    if (!(across > 0 &&
          across * across > least + kSidewaysOfNadir * kSidewaysOfNadir * ray.z * ray.z))
      return {};
  }
  return frame;
}

// About the flight direction a straight path's image holds for every height. Where the antenna
// looks along its path, or stands still, any axis across the line of sight will do.
std::optional<Frame> choose_frame(const Pulse* pulses, int count, const Outline& outline) {
  const Vec3 centre = mean(pulses, count);
  const Vec3 chord = count > 1 ? centre - mean(pulses, count / 2) : Vec3{};
  if (const auto frame = frame_about(centre, chord, outline, kSidewaysOfPath)) return frame;
  Vec3 look{};
  for (const Vec3& point : outline.points) look = look + (point - centre);
  return frame_about(centre, {-look.y, look.x, 0}, outline, kSidewaysOfLook);
}

// The first and the last pulse along each of the frame's axes, in that order.
std::vector<const Pulse*> outermost(const Pulse* pulses, int count, const Frame& frame) {
  std::vector<const Pulse*> found;
  found.reserve(6 + kLongRunParts);
  for (const Vec3& way : {frame.axis, frame.across, frame.up}) {
    const auto [least, most] = std::minmax_element(
        pulses, pulses + count,
        [&](const Pulse& a, const Pulse& b) { return dot(a.position - b.position, way) < 0; });
    found.insert(found.end(), {least, most});
  }
  return found;
}

// The positions of the `chosen` pulses and of a few from along the run, each once.
std::vector<Vec3> with_some_between(std::vector<const Pulse*> chosen, const Pulse* pulses,
                                    int count) {
  const int parts = count < kLongRun ? kShortRunParts : kLongRunParts;
  for (int i = 1; i < parts; ++i) chosen.push_back(pulses + Int64(count) * i / parts);
  std::sort(chosen.begin(), chosen.end());
  chosen.erase(std::unique(chosen.begin(), chosen.end()), chosen.end());
  std::vector<Vec3> positions;
  positions.reserve(chosen.size());
  for (const Pulse* pulse : chosen) positions.push_back(pulse->position);
  return positions;
}

}  // namespace

std::optional<Vec3> Frame::at_height(Vec3 point, double height) const {
  const Vec3 ray = point - centre;
  const double along = dot(ray, axis), upward = (height - centre.z - along * axis.z) / up.z;
  const double aside_squared = dot(ray, ray) - along * along - upward * upward;
  const double least_aside = kSidewaysAtHeight * dot(ray, across);
  if (!(aside_squared > least_aside * least_aside)) return {};
  return centre + axis * along + up * upward + across * sqrt(aside_squared);
}

double Subaperture::samples(double guard) const {
  constexpr int kRoundingUp = kRangeMultiple / 2;  // what a row gains on average
  return ((high.range - low.range) / step.range + 4 * guard + kRoundingUp) *
         ((high.cosine - low.cosine) / step.cosine + 2 * guard);
}

int Subaperture::planes(const Outline& outline, double low_z, double high_z, double highest) const {
  if (low_z == high_z) return 1;
  // Find how much any pulse's range differs between two points that share a sample.
  double change_m = 0;
  for (const Vec3& point : outline.points) {
    const auto other = frame.at_height(point, low_z + high_z - point.z);
    if (!other) return 0;
    for (const Vec3& antenna : extremes) {
      change_m = greater(change_m, fabs(length(point - antenna) - length(*other - antenna)));
    }
  }
  // The error of Chebyshev interpolation of exp(j a t) on n nodes is 2 (a / 2)^n / n!.
  double error = 2;
  for (int n = 1; n <= kMostPlanes; ++n) {
    error *= kPi * highest * change_m / 2 / n;
    if (error <= kHeightError) return n;
  }
  return 0;
}

RangeCosine Subaperture::margin_for(const Subaperture& parent, RangeCosine margin,
                                    const Outline& outline) const {
  RangeCosine most{};
  for (size_t i = 0; i < outline.points.size(); i += 2) {
    const Local theirs(parent.frame, outline.points[i]), own(frame, outline.points[i]);
    const auto reach = [&](Vec3 gradient) {
      return fabs(dot(gradient, theirs.per_range)) * margin.range +
             fabs(dot(gradient, theirs.per_cosine)) * margin.cosine;
    };
    most = {greater(most.range, reach(own.range_gradient)),
            greater(most.cosine, reach(own.cosine_gradient))};
  }
  return most;
}

std::optional<Subaperture> survey(const Pulse* pulses, int count, const Outline& outline,
                                  const Sampling& sampling, const Beam& beam, const Frame* given) {
  const auto chosen = given ? *given : choose_frame(pulses, count, outline);
  if (!chosen) return {};
  Subaperture result{*chosen, 0, {kHuge, kHuge}, {kHuge, kHuge}, {-kHuge, -kHuge}, {}};
  Frame& frame = result.frame;
  std::vector<const Pulse*> bounds = outermost(pulses, count, frame);
  if (!given) {  // Halfway between the ends, the image needs the fewest beams.
    const Vec3 middle = (bounds[0]->position + bounds[1]->position) * 0.5;
    frame.centre = frame.centre + frame.axis * dot(middle - frame.centre, frame.axis);
  }
  result.extremes = with_some_between(std::move(bounds), pulses, count);

  // The image's local frequencies are the wavenumber times the derivatives of each pulse's range.
  double least_slope = kHuge, most_slope = -kHuge, most_turn = 0;
  for (const Vec3& point : outline.points) {
    const Local local(frame, point);
    result.low = {lesser(result.low.range, local.at.range),
                  lesser(result.low.cosine, local.at.cosine)};
    result.high = {greater(result.high.range, local.at.range),
                   greater(result.high.cosine, local.at.cosine)};
    const bool is_odd_point = (&point - outline.points.data()) % 2 != 0;
    if (count < kLongRun && is_odd_point) continue;
    // The guard samples must stay clear of the fold in the coordinates under the axis.
    const double room = kStepToFold * dot(point - frame.centre, frame.across);
    result.step.range = lesser(result.step.range, room / length(local.per_range));
    result.step.cosine = lesser(result.step.cosine, room / length(local.per_cosine));
    for (const Vec3& antenna : result.extremes) {
      const Vec3 ray = point - antenna;
      const double inverse = 1 / length(ray), slope = dot(ray, local.per_range) * inverse;
      least_slope = lesser(least_slope, slope), most_slope = greater(most_slope, slope);
      most_turn = greater(most_turn, fabs(dot(ray, local.per_cosine) * inverse));
    }
  }
  const double lowest = least_slope * (least_slope > 0 ? sampling.lowest : sampling.highest);
  const double highest = most_slope * (most_slope > 0 ? sampling.highest : sampling.lowest);
  const double fading_band = beam.taper > 0 ? 2 / beam.taper : 0;  // of the antenna beam's edge
  const double beam_band = 2 * sampling.highest * most_turn + fading_band;
  result.cycles_per_m = (lowest + highest) / 2;
  result.step = {lesser(result.step.range, 1 / (sampling.range_oversampling * (highest - lowest))),
                 lesser(result.step.cosine, 1 / (sampling.beam_oversampling * beam_band))};

  // Between two points of the outline, a straight edge comes nearer by the sag of a chord. Its
  // cosine may bulge by a like amount.
  const double sag = outline.spacing * outline.spacing / (8 * result.low.range);
  result.low.cosine -= 1.5 * sag / result.low.range;
  result.high.cosine += 1.5 * sag / result.low.range;
  result.low.range -= sag;
  constexpr int kWideGuard = 8;
  const bool has_steps = result.step.range > 0 && result.step.cosine > 0;
  const bool usable =
      has_steps && result.samples(kWideGuard) < kMostSamples && outline.spacing < result.low.range;
  return usable ? std::optional(std::move(result)) : std::nullopt;
}

Polar lay_out(const Subaperture& subaperture, Vec3 anchor, RangeCosine first, int ranges,
              int beams) {
  const Frame& frame = subaperture.frame;
  const Vec3 ray = anchor - frame.centre;
  // To stay on the plane, a metre along the axis takes `tilt` metres against `up`.
  const double tilt = frame.axis.z / frame.up.z, along = dot(ray, frame.axis);
  Polar image{};
  image.centre = frame.centre, image.axis = frame.axis, image.anchor = anchor;
  image.anchor_m = length(ray), image.cycles_per_m = subaperture.cycles_per_m;
  image.first_m = first.range, image.step_m = subaperture.step.range;
  image.first_cosine = first.cosine, image.step_cosine = subaperture.step.cosine;
  image.ranges = ranges, image.beams = beams, image.gain = 1;
  image.first_dr = first.range - image.anchor_m;
  image.first_du = first.cosine - along / image.anchor_m;
  image.anchor_cosine = along / image.anchor_m, image.across_m = dot(ray, frame.across);
  image.linear = 2 * (along - dot(ray, frame.up) * tilt), image.quadratic = 1 + tilt * tilt;
  image.along_x = frame.axis.x - frame.up.x * tilt;
  image.along_y = frame.axis.y - frame.up.y * tilt;
  image.across_x = frame.across.x, image.across_y = frame.across.y;
  return image;
}

}  // namespace widelane::radar
