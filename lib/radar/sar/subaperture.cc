#include "widelane/radar/sar/subaperture.h"

#include <algorithm>

namespace widelane::radar {
namespace {

constexpr double kHuge = 1e300;
constexpr double kHeightError = 0.01;  // of the amplitude, at worst, from having few planes

// A point's coordinates in a frame, with their derivatives over level ground both ways.
struct Local {
  Pair at;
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

// `squarely` is the least cosine allowed between `across` and the way to any point.
std::optional<Frame> frame_about(Vec3 centre, Vec3 axis, const Outline& outline, double squarely) {
  const double level = hypot(axis.x, axis.y);
  if (!(level > fabs(axis.z))) return {};
  Frame frame{centre, axis * (1 / length(axis)), {-axis.y / level, axis.x / level, 0}, {}};
  if (dot(outline.points[0] - centre, frame.across) < 0) frame.across = frame.across * -1;
  const Vec3 up = Vec3{0, 0, 1} - frame.axis * frame.axis.z;
  frame.up = up * (1 / length(up));
  for (const Vec3& point : outline.points) {
    const Vec3 ray = point - centre;
    const double across = dot(ray, frame.across);
    const double least = squarely * squarely * (ray.x * ray.x + ray.y * ray.y);
    if (!(across > 0 && across * across > least + 1e-4 * ray.z * ray.z)) return {};
  }
  return frame;
}

// About the flight direction a straight path's image holds for every height. Where the antenna
// looks along its path, or stands still, any axis across the line of sight will do.
std::optional<Frame> choose_frame(const Pulse* pulses, int count, const Outline& outline) {
  const Vec3 centre = mean(pulses, count);
  const Vec3 chord = count > 1 ? centre - mean(pulses, count / 2) : Vec3{};
  if (const auto frame = frame_about(centre, chord, outline, 0.4)) return frame;
  Vec3 look{};
  for (const Vec3& point : outline.points) look = look + (point - centre);
  return frame_about(centre, {-look.y, look.x, 0}, outline, 0.1);
}

}  // namespace

std::optional<Vec3> Frame::twin(Vec3 point, double height) const {
  const Vec3 ray = point - centre;
  const double along = dot(ray, axis), upward = (height - centre.z - along * axis.z) / up.z;
  const double rest = dot(ray, ray) - along * along - upward * upward, before = dot(ray, across);
  if (!(rest > 0.25 * before * before)) return {};
  return centre + axis * along + up * upward + across * sqrt(rest);
}

double Subaperture::samples(double guard) const {
  return ((high.range - low.range) / step.range + 4 * guard + 16) *
         ((high.cosine - low.cosine) / step.cosine + 2 * guard);
}

int Subaperture::planes(const Outline& outline, double low_z, double high_z, double highest) const {
  if (low_z == high_z) return 1;
  double change_m = 0;
  for (const Vec3& point : outline.points) {
    const auto other = frame.twin(point, low_z + high_z - point.z);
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

Pair Subaperture::inherit(const Subaperture& parent, Pair margin, const Outline& outline) const {
  Pair most{};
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
  std::vector<const Pulse*> bounds;
  bounds.reserve(16);
  for (const Vec3& way : {frame.axis, frame.across, frame.up}) {
    const auto [least, most] = std::minmax_element(
        pulses, pulses + count,
        [&](const Pulse& a, const Pulse& b) { return dot(a.position - b.position, way) < 0; });
    bounds.insert(bounds.end(), {least, most});
  }
  if (!given) {
    const Vec3 middle = (bounds[0]->position + bounds[1]->position) * 0.5;
    frame.centre = frame.centre + frame.axis * dot(middle - frame.centre, frame.axis);
  }
  const int parts = count < 64 ? 2 : 8;
  for (int i = 1; i < parts; ++i) bounds.push_back(pulses + Int64(count) * i / parts);
  std::sort(bounds.begin(), bounds.end());
  bounds.erase(std::unique(bounds.begin(), bounds.end()), bounds.end());
  result.extremes.reserve(bounds.size());
  for (const Pulse* pulse : bounds) result.extremes.push_back(pulse->position);

  // The image's local frequencies are the wavenumber times the derivatives of each pulse's range.
  double least_slope = kHuge, most_slope = -kHuge, most_turn = 0;
  for (const Vec3& point : outline.points) {
    const Local local(frame, point);
    result.low = {lesser(result.low.range, local.at.range),
                  lesser(result.low.cosine, local.at.cosine)};
    result.high = {greater(result.high.range, local.at.range),
                   greater(result.high.cosine, local.at.cosine)};
    if (count < 64 && (&point - outline.points.data()) % 2) continue;  // short runs vary little
    // The guard samples must stay clear of the fold in the coordinates under the axis.
    const double room = 0.03 * dot(point - frame.centre, frame.across);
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
  const double beam_band = 2 * sampling.highest * most_turn + (beam.taper > 0 ? 2 / beam.taper : 0);
  result.cycles_per_m = (lowest + highest) / 2;
  result.step = {lesser(result.step.range, 1 / (sampling.range_oversampling * (highest - lowest))),
                 lesser(result.step.cosine, 1 / (sampling.beam_oversampling * beam_band))};

  // The edge bulges between the points of the outline.
  const double sag = outline.spacing * outline.spacing / (8 * result.low.range);
  result.low.cosine -= 1.5 * sag / result.low.range;
  result.high.cosine += 1.5 * sag / result.low.range;
  result.low.range -= sag;
  const bool usable = result.step.range > 0 && result.step.cosine > 0 && result.samples(8) < 1e9 &&
                      outline.spacing < result.low.range;
  return usable ? std::optional(std::move(result)) : std::nullopt;
}

Polar lay_out(const Subaperture& subaperture, Vec3 anchor, Pair first, int ranges, int beams) {
  const Frame& frame = subaperture.frame;
  const Vec3 ray = anchor - frame.centre;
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
