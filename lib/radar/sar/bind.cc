#include "bindings.h"

#include "widelane/radar/sar/criterion.h"
#include "widelane/radar/sar/pairs.h"
#include "widelane/radar/sar/plan.h"
#include "widelane/radar/sar/project.h"

namespace widelane {
namespace {
using namespace radar;

// The structs in an array that has one in each row. Pulses come as float64, and images as bytes.
template <class Record, class Item>
const Record* records(const py::array& array) {
  require(array.ndim() == 2 && array.shape(1) * sizeof(Item) == sizeof(Record),
          "a record has the wrong size");
  return reinterpret_cast<const Record*>(memory<const Item>(array, 0));
}

py::array as_rows(const std::vector<Polar>& images) {
  return py::array_t<uint8_t>({images.size(), sizeof(Polar)},
                              reinterpret_cast<const uint8_t*>(images.data()));
}

// For each pulse, whether it may reach the tile.
py::array reaching(const py::array& pulses, int bins, const py::bytes& beam,
                   const py::bytes& tile) {
  const Pulse* first = records<Pulse, double>(pulses);
  const auto own_beam = from_bytes<Beam>(beam);
  const auto own_tile = from_bytes<Tile>(tile);
  py::array_t<bool> result(pulses.shape(0));
  bool* out = result.mutable_data();
  for (Int64 n = 0; n < pulses.shape(0); ++n) out[n] = reaches(first[n], bins, own_beam, own_tile);
  return result;
}

// Returns the fields of projector.py's Plan, with each step as those of its Step.
py::tuple plan(const py::array& pulses, int bins, const py::bytes& beam, const py::bytes& tile,
               const py::bytes& factoring) {
  const Plan made =
      make_plan(records<Pulse, double>(pulses), pulses.shape(0), bins, from_bytes<Beam>(beam),
                from_bytes<Tile>(tile), from_bytes<Factoring>(factoring));
  py::list steps;
  for (const Step& step : made.steps) {
    int ranges = 0, beams = 0;
    if (step.kind != kProjectPulses) {
      for (int i = step.first; i < step.first + step.count; ++i) {
        ranges = std::max(ranges, made.images[i].ranges);
        beams = std::max(beams, made.images[i].beams);
      }
    }
    steps.append(py::make_tuple(step.kind, step.first, step.count, ranges, beams));
  }
  return py::make_tuple(as_rows(made.images), steps, made.samples, made.cost, made.hindered_cost);
}

// Lays out the patches that autofocus compares: about each centre, an image of the pulses before
// `middle` and one of the rest, on one lattice and not yet in the workspace.
//
// Returns all the earlier images and then all the later ones. It also returns a row for each
// lattice, with its steps in cosine and range and its axis, or zeros if there is no such lattice.
py::tuple patch_pairs(const py::array& pulses, int first, int middle, int stop,
                      const py::array& centres, const py::bytes& sampling, const py::bytes& beam,
                      int beams, int ranges) {
  const Pulse* all = records<Pulse, double>(pulses);
  const Vec3* points = records<Vec3, double>(centres);
  const size_t count = centres.shape(0);
  require(0 <= first && first < middle && middle < stop && stop <= pulses.shape(0),
          "a subaperture lies outside the pulses");
  std::vector<Polar> images(2 * count);
  constexpr size_t kLatticeValues = 5;
  py::array_t<double> lattices({count, kLatticeValues});
  for (size_t i = 0; i < count; ++i) {
    const auto pair = survey(all + first, stop - first, {{points[i]}, 0},
                             from_bytes<Sampling>(sampling), from_bytes<Beam>(beam));
    const RangeCosine step = pair ? pair->step : RangeCosine{};
    const Vec3 axis = pair ? pair->frame.axis : Vec3{};
    const double lattice[kLatticeValues] = {step.cosine, step.range, axis.x, axis.y, axis.z};
    std::copy_n(lattice, kLatticeValues, lattices.mutable_data(i));
    images[i].from_pulses = images[count + i].from_pulses = true;
    if (!pair) continue;
    const RangeCosine corner{pair->low.range - step.range * (ranges / 2),
                             pair->low.cosine - step.cosine * (beams / 2)};
    Polar image = lay_out(*pair, points[i], corner, ranges, beams);
    image.from_pulses = true;
    images[i] = images[count + i] = image;
    images[i].first = first, images[i].count = middle - first;
    images[count + i].first = middle, images[count + i].count = stop - middle;
  }
  return py::make_tuple(as_rows(images), lattices);
}

// Runs one Step of a plan. The tile, its heights and its image are needed only to project.
void run_step(int kind, int first, int count, const py::array& pulses, const py::array& profiles,
              const py::bytes& beam, const py::array& images, const py::array& workspace,
              const py::bytes& interpolator, const py::bytes& tile_bytes,
              const std::optional<py::array>& heights, const std::optional<py::array>& image,
              int threads) {
  require(profiles.ndim() == 2 && profiles.shape(1) >= 3, "profiles must be in rows");
  const Sources sources{records<Pulse, double>(pulses),
                        memory<const Complex64>(profiles, pulses.shape(0) * profiles.shape(1)),
                        int(profiles.shape(1)),
                        from_bytes<Beam>(beam),
                        records<Polar, uint8_t>(images),
                        memory<Complex64>(workspace, 0),
                        from_bytes<Interpolator>(interpolator)};
  const auto check_run = [&](bool of_pulses, int start, int size) {
    require(
        start >= 0 && size >= 0 && Int64(start) + size <= (of_pulses ? pulses : images).shape(0),
        "a run lies outside its sources");
  };
  check_run(kind == kProjectPulses, first, count);
  for (const Polar* one = sources.images; one < sources.images + images.shape(0); ++one) {
    check_run(one->from_pulses, one->first, one->count);
    require(one->ranges % kRangeMultiple == 0 &&
                one->offset + Int64(one->ranges) * one->beams <= workspace.size(),
            "an image lies outside the workspace");
  }
  if (kind == kFromPulses || kind == kFromImages) {
    py::gil_scoped_release released;
    return form_subimages(sources, first, count, threads);
  }
  const auto tile = from_bytes<Tile>(tile_bytes);
  const size_t pixels = tile.offset + (tile.rows - 1) * tile.stride + tile.columns;
  const float* own_heights = heights ? memory<const float>(*heights, pixels) : nullptr;
  Complex64* out = memory<Complex64>(image.value(), pixels);
  py::gil_scoped_release released;
  project(sources, kind == kProjectPulses, first, count, tile, own_heights, out, threads);
}

// The focus criterion at each of `shifts`, which are rows of beams and ranges.
py::array criteria(const py::array& minus, const py::array& plus, int border,
                   const py::array& shifts) {
  require(minus.ndim() == 3, "patches must be [patch, beam, range]");
  const PatchPair pair{memory<const Complex64>(minus, 0),
                       memory<const Complex64>(plus, minus.size()),
                       int(minus.shape(0)),
                       int(minus.shape(1)),
                       int(minus.shape(2)),
                       border};
  // The widest vector holds 8 samples.
  require(std::min(pair.beams, pair.ranges) > 2 * border && (pair.ranges - 2 * border) % 8 == 0,
          "the ranges inside the border must be a multiple of 8");
  const double* shift = memory<const double>(shifts, 0);
  for (Int64 i = 0; i < shifts.size(); ++i) {
    require(fabs(shift[i]) / 2 <= border - 2, "a shift reaches beyond the border");
  }
  const Int64 count = shifts.size() / 2;
  py::array_t<double> result(count);
  double* out = result.mutable_data();
  {
    py::gil_scoped_release released;
    for (Int64 i = 0; i < count; ++i) {
      out[i] = focus_criterion(pair, shift[2 * i], shift[2 * i + 1]);
    }
  }
  return result;
}

template <class Real>
void add_pairs(const py::array& pairs, const py::array& profiles, const py::bytes& setting,
               bool is_directed, const py::array& coordinates, const py::array& sums, int threads) {
  require(profiles.ndim() == 2 && profiles.shape(1) >= 2, "the profiles are too short");
  const int count = profiles.shape(0), points = sums.size();
  const Real* rows = memory<const Real>(pairs, count * sizeof(Pair<Real>) / sizeof(Real));
  const PairSources<Real> sources{reinterpret_cast<const Pair<Real>*>(rows),
                                  memory<const Complex64>(profiles, 0),
                                  count,
                                  int(profiles.shape(1)),
                                  from_bytes<Setting<Real>>(setting),
                                  is_directed};
  const Real* places = memory<const Real>(coordinates, 3 * size_t(points));
  Complex64* out = memory<Complex64>(sums, points);
  py::gil_scoped_release released;
  project_pairs(sources, places, points, out, threads);
}

}  // namespace

void bind_radar(py::module_ module) {
  module.def("reaching", reaching);
  module.def("plan", plan);
  module.def("patch_pairs", patch_pairs);
  module.def("add_float_pairs", add_pairs<float>);
  module.def("add_double_pairs", add_pairs<double>);
  module.def("run_step", run_step);
  module.def("criteria", criteria);
  module.attr("IMAGE_BYTES") = sizeof(Polar);
  module.attr("IMAGE_PLACE") = offsetof(Polar, offset);
}

}  // namespace widelane
