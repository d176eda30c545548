// Back-projection with no short cuts, onto any points: from separate transmitting and receiving
// antennas, which may move during a sweep, and through the flat surface of a medium.
//
// `Real` is float where ranges are a few thousand wavelengths at most, and else double.
#pragma once

#include "widelane/portable.h"

namespace widelane::radar {

// Where one range profile was taken. A point's range is half of its way there and back, and the
// last four fields are as in Pulse. Doppler moves an FMCW echo in its profile as if the antennas
// had gone on by `walk`, while its phase stays.
template <class Real>
struct Pair {
  Real transmitter[3], receiver[3], walk[3];
  Real first_m, bins_per_m, cycles, cycles_per_m;
};

template <class Real>
struct Setting {
  Real heading[3], centre, edge, taper;  // as in Beam
  // The medium lies beyond the level `surface_m`: above it if `side` is 1, and below if it is -1.
  // With 0 there is none.
  Real surface_m, side, refractive_index;
};

// What a point takes from a profile: its value at `bin`, times gain exp(2 pi j cycles).
struct Echo {
  float bin, cycles, gain;
};

WIDELANE_SHARED float root_of(float x) { return sqrtf(x); }
WIDELANE_SHARED double root_of(double x) { return sqrt(x); }

// Adding 1.5 times the largest whole number that a type resolves rounds off any fraction.
WIDELANE_SHARED float less_whole(float x) { return x - ((x + 0x1.8p23f) - 0x1.8p23f); }
WIDELANE_SHARED double less_whole(double x) { return x - ((x + 0x1.8p52) - 0x1.8p52); }

template <class Real>
WIDELANE_SHARED Real at_least(Real x, Real least) {
  return x > least ? x : least;
}

// The length in air of the quickest way to a point that lies `aside`, beyond `air` of air and
// `depth` of the medium. Newton's method finds the slope of its part in air, from below.
template <class Real>
WIDELANE_SHARED Real refracted_way(Real aside, Real air, Real depth, Real index) {
  constexpr int kSteps = 5;
  const Real square = index * index;
  Real slope = aside / (air + depth / index);
  Real inward = 1 / root_of(square + (square - 1) * slope * slope);  // the inner slope over this
  WIDELANE_UNROLL for (int step = 0; step < kSteps; ++step) {
    const Real short_by = aside - slope * (air + depth * inward);
    slope += short_by / (air + depth * square * inward * inward * inward);
    inward = 1 / root_of(square + (square - 1) * slope * slope);
  }
  const Real inside = depth * slope * inward, outside = aside - inside;
  return root_of(air * air + outside * outside) + index * root_of(depth * depth + inside * inside);
}

// One antenna's way to a point, and what the direction of that gives.
template <class Real>
struct Leg {
  Real way_m, walk_m, cosine;
};

template <bool kRefracts, bool kDirected, class Real>
WIDELANE_SHARED Leg<Real> leg_of(const Real* antenna, const Real* walk,
                                 const Setting<Real>& setting, Real x, Real y, Real z) {
  const Real tiny = 1e-9;  // a point may lie at the antenna
  const Real dx = x - antenna[0], dy = y - antenna[1], dz = z - antenna[2];
  const Real level = dx * dx + dy * dy;
  Leg<Real> leg{root_of(level + dz * dz + tiny * tiny), 0, 0};
  if (kDirected) {
    const Real per_m = 1 / leg.way_m;
    leg.walk_m = (dx * walk[0] + dy * walk[1] + dz * walk[2]) * per_m;
    leg.cosine =
        (dx * setting.heading[0] + dy * setting.heading[1] + dz * setting.heading[2]) * per_m;
  }
  if (kRefracts) {
    const Real depth = at_least<Real>((z - setting.surface_m) * setting.side, 0);
    const Real air = at_least(at_least(dz, -dz) - depth, tiny);
    leg.way_m = refracted_way(root_of(level), air, depth, setting.refractive_index);
  }
  return leg;
}

// Without kDirected there is no beam and no walk.
template <bool kRefracts, bool kDirected, class Real>
WIDELANE_SHARED Echo echo_of(const Pair<Real>& pair, const Setting<Real>& setting, Real x, Real y,
                             Real z) {
  const auto out = leg_of<kRefracts, kDirected>(pair.transmitter, pair.walk, setting, x, y, z);
  const auto back = leg_of<kRefracts, kDirected>(pair.receiver, pair.walk, setting, x, y, z);
  const Real range = (out.way_m + back.way_m) / 2;
  Real into_swath = range - pair.first_m;
  float gain = 1;
  if (kDirected) {
    into_swath -= (out.walk_m + back.walk_m) / 2;
    const Real off = (out.cosine + back.cosine) / 2 - setting.centre;
    const float inside = clampf((setting.edge - at_least(off, -off)) / setting.taper, 0, 1);
    gain = inside * inside * (3 - 2 * inside);
  }
  const Real cycles = less_whole(pair.cycles + pair.cycles_per_m * range);
  return {float(into_swath * pair.bins_per_m), float(cycles), gain};
}

template <class Real>
struct PairSources {
  const Pair<Real>* pairs;
  const Complex64* profiles;  // [pair, bin]; each starts with a zero and ends with two
  int count, bins;
  Setting<Real> setting;
  bool is_directed;
};

#ifndef __CUDACC__
// Adds the pairs to `count` points, whose coordinates are [3, count].
template <class Real>
void project_pairs(const PairSources<Real>& sources, const Real* coordinates, int count,
                   Complex64* sums, int threads);
#endif

}  // namespace widelane::radar
