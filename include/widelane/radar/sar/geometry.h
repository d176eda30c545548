// Where pulses, subaperture images and pixels lie, and how one is seen from another.
//
// A range of 10 km loses a radian in float32. So each block of points has a reference point, whose
// range and phase are found in float64, and only offsets from it are left to float32.
#pragma once

#include "widelane/portable.h"

namespace widelane::radar {

constexpr int kMostTaps = 6;     // of the interpolator, along each axis
constexpr int kMostPlanes = 12;  // level planes that may stand in for rough ground

// Adding 1.5 * 2^23 to a float of less than 2^22 leaves its whole part in the low bits of the sum.
// Taking off that constant's own bits gives the integer, with no instruction to convert it.
constexpr float kToLowBits = 12582912.f;
constexpr unsigned kToLowBitsAsInteger = 0x4b400000u;

struct Vec3 {
  double x, y, z;
};
WIDELANE_SHARED Vec3 operator+(Vec3 a, Vec3 b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
WIDELANE_SHARED Vec3 operator-(Vec3 a, Vec3 b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
WIDELANE_SHARED Vec3 operator*(Vec3 a, double b) { return {a.x * b, a.y * b, a.z * b}; }
WIDELANE_SHARED double dot(Vec3 a, Vec3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
WIDELANE_SHARED double length(Vec3 a) { return sqrt(dot(a, a)); }

// Where one range profile was taken. Its bin 0 lies at the range `first_m`, and it starts with a
// zero and ends with two. A point at range R takes the profile's value there, times
// exp(2 pi j (cycles + cycles_per_m R)).
struct Pulse {
  Vec3 position;
  double first_m, bins_per_m;
  double cycles, cycles_per_m;
};

// A pulse counts for the points whose direction cosine against `heading` is within `edge` of
// `centre`, fading in over the outer `taper`. A taper of zero means that there is no beam.
struct Beam {
  Vec3 heading;
  double centre, edge, taper;
};

// A rectangle of pixels, in metres from its first at (x, y). Their heights lie from `low` to
// `high`. The first is at `offset` in an image of `stride` columns.
struct Tile {
  double x, y, step_x, step_y, low, high;
  Int64 offset, stride;
  int columns, rows;
};

// A subaperture image [beam, range] of a level plane, which is the image that a run of pulses makes
// by itself. A sample lies at a range from `centre` and at a direction cosine against `axis`. Its
// carrier is taken off, so that it can be interpolated: it is stored times
// exp(-2 pi j cycles_per_m (range - anchor_m)).
struct Polar {
  Vec3 centre, axis;
  Vec3 anchor;      // the reference point, on the plane
  double anchor_m;  // its range
  double cycles_per_m;
  double first_m, step_m, first_cosine, step_cosine;
  Int64 offset;  // of its samples in the workspace
  int ranges, beams;
  int first, count;  // the pulses or the images that it is made from
  int from_pulses;
  // Over rough ground there is an image for each of several planes, weighted by the Lagrange
  // polynomial gain * product(height - roots).
  int degree;
  float gain, roots[kMostPlanes - 1];
  // The rest is for ground_offset(), where dr and du are a range and a cosine less the anchor's.
  float first_dr, first_du, anchor_cosine;
  float across_m;           // how far the anchor lies to the side of the axis
  float linear, quadratic;  // how a move along the axis changes the square of the range
  // The moves over the ground for a metre along the axis, and for a metre to its side.
  float along_x, along_y, across_x, across_y;
};

// The weights of the taps i + 1/2 before and after the middle of a cell, at s from that middle,
// are even[i](s^2) -+ s odd[i](s^2). With `takes_nearest`, s is first rounded to a sample.
struct Interpolator {
  float even[kMostTaps / 2][kMostTaps / 2], odd[kMostTaps / 2][kMostTaps / 2];
  int taps, takes_nearest;
};

// A source, which is a pulse or a subaperture image, as the points of one block see it.
//
// A point has an offset q from the block's reference point, and a fourth number w. For a pixel,
// w = q.q and dr = 0. For a sample of a subaperture image, w = dr, its range less the anchor's.
// Its range from the source is s + x, where s = range + dr and x = sqrt(s^2 + m) - s. Since m is
// linear in q and w, and small beside s^2, float32 finds x without cancellation.
struct alignas(16) Sight {
  float m_per_x, m_per_y, m_per_z, m_per_w;
  float range;  // of the reference point
  // A point's bin is whole_bin + bin + bins_per_m (dr + x).
  float bin, bins_per_m;
  int whole_bin;
  // Its phase is cycles + cycles_per_m x + cycles_per_dr dr.
  float cycles, cycles_per_m, cycles_per_dr;
  // Its direction cosine is the reference point's, plus (axis.q - cosine (dr + x)) / (s + x).
  float cosine, axis_x, axis_y, axis_z;
  // For a pulse, `beam` is that cosine less the antenna beam's centre. For an image it is the
  // reference point's row, and the rest says where the image's samples are.
  float beam, beams_per_cosine;
  int ranges;
  Int64 offset;
  int beams;
};

// Fills in what both kinds of source have, and returns the range in float64. `target` is the image
// whose anchor `reference` is, or null for a block of pixels.
WIDELANE_SHARED double look_from(Sight& sight, Vec3 source, Vec3 axis, double cycles_per_m,
                                 Vec3 reference, const Polar* target) {
  const Vec3 ray = reference - source;
  const double range = greater(length(ray), 1e-9);  // a pixel may lie at the antenna
  const Vec3 m = target ? (target->centre - source) * 2 : ray * 2;
  sight.m_per_x = m.x, sight.m_per_y = m.y, sight.m_per_z = m.z;
  sight.m_per_w = target ? 2 * (target->anchor_m - range) : 1;
  sight.range = range;
  sight.cycles_per_m = cycles_per_m;
  sight.cycles_per_dr = target ? cycles_per_m - target->cycles_per_m : 0;
  sight.axis_x = axis.x, sight.axis_y = axis.y, sight.axis_z = axis.z;
  sight.cosine = dot(ray, axis) / range;
  return range;
}

WIDELANE_SHARED Sight sight_of(const Pulse& pulse, const Beam& beam, Vec3 reference,
                               const Polar* target) {
  Sight sight{};
  const double range =
      look_from(sight, pulse.position, beam.heading, pulse.cycles_per_m, reference, target);
  const double bin = clamp((range - pulse.first_m) * pulse.bins_per_m, -1e9, 1e9);  // fits an int
  const double cycles = pulse.cycles + pulse.cycles_per_m * range;
  sight.whole_bin = int(bin), sight.bin = bin - sight.whole_bin;
  sight.bins_per_m = pulse.bins_per_m;
  sight.cycles = cycles - floor(cycles);
  sight.beam = sight.cosine - beam.centre;
  return sight;
}

// The bin and the beam are those of the interpolator's first tap.
WIDELANE_SHARED Sight sight_of(const Polar& image, int taps, Vec3 reference, const Polar* target) {
  Sight sight{};
  const double range =
      look_from(sight, image.centre, image.axis, image.cycles_per_m, reference, target);
  const double cosine = dot(reference - image.centre, image.axis) / range;
  const double cycles = image.cycles_per_m * (range - image.anchor_m);
  sight.bins_per_m = 1 / image.step_m, sight.beams_per_cosine = 1 / image.step_cosine;
  sight.bin = (range - image.first_m) / image.step_m - (taps / 2 - 1);
  sight.beam = (cosine - image.first_cosine) / image.step_cosine - (taps / 2 - 1);
  sight.cycles = cycles - floor(cycles);
  sight.offset = image.offset, sight.ranges = image.ranges, sight.beams = image.beams;
  return sight;
}

// Finds the move (x, y) from the anchor to the point on the plane whose range and cosine are dr and
// du more than the anchor's.
// Corners that no pixel needs may have no such point, and are given one nearby.
WIDELANE_SHARED void ground_offset(const Polar& image, float dr, float du, float& x, float& y) {
  const float anchor_m = image.anchor_m, square = image.across_m * image.across_m;
  const float along = dr * (image.anchor_cosine + du) + anchor_m * du;
  // This is the change in the square of the distance to the side of the axis.
  float m = dr * (2 * anchor_m + dr) - along * (image.linear + image.quadratic * along);
  m = m > -square ? m : -square;
  const float rest = square + m;
  const float across = m / (image.across_m + sqrtf(rest > 0 ? rest : 0));
  x = along * image.along_x + across * image.across_x;
  y = along * image.along_y + across * image.across_y;
}

// The reference point of the block of pixels that starts at a column and row. If that middle lies
// outside the tile, it has the height of the nearest pixel.
WIDELANE_SHARED Vec3 block_middle(const Tile& tile, const float* heights, int column, int row,
                                  int width, int height) {
  column += width / 2, row += height / 2;
  const Int64 at = tile.offset + (row < tile.rows ? row : tile.rows - 1) * tile.stride +
                   (column < tile.columns ? column : tile.columns - 1);
  return {tile.x + column * tile.step_x, tile.y + row * tile.step_y,
          heights ? heights[at] : tile.low};
}

}  // namespace widelane::radar
