#include "widelane/radar/sar/plan.h"

#include <algorithm>
#include <numeric>

#include "widelane/radar/sar/project.h"

namespace widelane::radar {
namespace {

constexpr int kShortestRun = 8;  // pulses, below which no merge pays
// These two only steer the choice between plans, and are estimates.
constexpr double kSampleCost = 2;     // of placing and storing a sample, besides its sources
constexpr double kGuardPerTap = 0.7;  // the samples that an image has beyond each edge
constexpr double kTapSlack = 0.1;     // samples, so that rounding leaves no tap outside an image
constexpr double kMostSide = 1e7;     // keeps a count of samples within an int

// A run of pulses, the runs that it splits into, and the cheapest ways to image it.
struct Branch {
  int first, count;
  std::optional<Subaperture> image;
  std::vector<Branch> children;
  bool is_merged = false;              // its image is made from its children's
  double build_cost = 0, samples = 0;  // with all that is is_merged into it
  // What is projected onto the pixels: its own image, whatever its children choose, or its pulses.
  enum { kWhole, kParts, kPulses } route;
  double cost = 0, unhindered_cost = 0;  // the second as if on level ground in plain view
  int planes = 0;                        // the images that it takes over rough ground
};

// A subaperture image with its samples placed, before it has a place in the workspace.
struct Draft {
  Polar image;
  std::vector<Draft> children;

  double samples() const {
    return std::accumulate(children.begin(), children.end(), double(image.ranges) * image.beams,
                           [](double sum, const Draft& child) { return sum + child.samples(); });
  }
};

// Points round the tile, at its lowest height and at its highest.
Outline outline_of(const Tile& tile) {
  constexpr int kSide = 4;  // points along each
  const double width = (tile.columns - 1) * tile.step_x, height = (tile.rows - 1) * tile.step_y;
  Outline outline{{}, greater(width, height) / kSide};
  for (const double z : {tile.low, tile.high}) {
    const Vec3 ways[] = {{width, 0, 0}, {0, height, 0}, {-width, 0, 0}, {0, -height, 0}};
    Vec3 corner{tile.x, tile.y, z};
    for (const Vec3& way : ways) {
      for (int i = 0; i < kSide; ++i) outline.points.push_back(corner + way * (double(i) / kSide));
      corner = corner + way;
    }
    if (tile.low == tile.high) break;
  }
  return outline;
}

// Grows the tree of runs, chooses each run's route from the leaves up, and follows the routes from
// the root down.
class Planner {
 public:
  Planner(const Pulse* pulses, int count, int bins, const Beam& beam, const Tile& tile,
          const Factoring& factoring)
      : pulses_(pulses),
        beam_(beam),
        tile_(tile),
        factoring_(factoring),
        reaching_before_(count + 1) {
    for (int n = 0; n < count; ++n) {
      reaching_before_[n + 1] =
          reaching_before_[n] + (reaches(pulses[n], bins, beam, tile) ? 1 : 0);
    }
  }

  Plan run() {
    if (reaching_before_.back() == 0) return {};
    Branch root = grow(0, reaching_before_.size() - 1, outline_, nullptr);
    choose_route(root);
    plan_.cost = root.cost;
    plan_.hindered_cost = root.cost - root.unhindered_cost;
    follow_route(root);
    finish_batch();
    return std::move(plan_);
  }

 private:
  // How many pulses of a run reach the tile.
  int reaching(int first, int count) const {
    return reaching_before_[first + count] - reaching_before_[first];
  }

  // A branch that is grown again in a given `frame` was trimmed the first time.
  Branch grow(int first, int count, const Outline& outline, const Frame* frame) const {
    if (!frame) {
      while (!reaching(first, 1)) ++first, --count;
      while (!reaching(first + count - 1, 1)) --count;
    }
    Branch branch{};
    branch.first = first, branch.count = count;
    if (!factoring_.base) return branch;
    branch.image = survey(pulses_ + first, count, outline, factoring_.sampling, beam_, frame);
    const int parts = std::min(factoring_.base, count / kShortestRun);
    if (parts > 1) {
      for (int part = 0; part < parts; ++part) {
        const int start = first + Int64(count) * part / parts;
        const int size = first + Int64(count) * (part + 1) / parts - start;
        if (reaching(start, size)) branch.children.push_back(grow(start, size, outline, nullptr));
      }
    }
    if (branch.image) choose_sources(branch);
    return branch;
  }

  // A branch's image is made from its children's if they all have one, and that is cheaper.
  void choose_sources(Branch& branch) const {
    const double own_samples = branch.image->samples(kGuardPerTap * factoring_.taps);
    const double direct_cost = own_samples * (kSampleCost + branch.count);
    double merge_cost =
        own_samples * (kSampleCost + factoring_.image_cost * branch.children.size());
    double merge_samples = own_samples;
    bool can_merge = !branch.children.empty();
    for (const Branch& child : branch.children) {
      if (!child.image) can_merge = false;
      merge_cost += child.build_cost;
      merge_samples += child.samples;
    }
    branch.is_merged = can_merge && merge_cost < direct_cost;
    branch.build_cost = branch.is_merged ? merge_cost : direct_cost;
    branch.samples = branch.is_merged ? merge_samples : own_samples;
  }

  void choose_route(Branch& branch) const {
    const double pixels = double(tile_.columns) * tile_.rows;
    branch.route = Branch::kPulses;
    branch.cost = pixels * reaching(branch.first, branch.count);
    double parts_cost = 0, unhindered_parts_cost = 0;
    for (Branch& child : branch.children) {
      choose_route(child);
      parts_cost += child.cost, unhindered_parts_cost += child.unhindered_cost;
    }
    if (!branch.children.empty() && parts_cost < branch.cost) {
      branch.route = Branch::kParts, branch.cost = parts_cost;
    }
    const double plane_cost = branch.build_cost + pixels * factoring_.image_cost;
    branch.unhindered_cost =
        lesser(branch.children.empty() ? branch.cost : unhindered_parts_cost, plane_cost);
    if (!branch.image || plane_cost >= branch.cost || branch.samples > factoring_.most_samples) {
      return;
    }
    branch.planes =
        branch.image->planes(outline_, tile_.low, tile_.high, factoring_.sampling.highest);
    if (branch.planes && branch.planes * plane_cost < branch.cost) {
      branch.route = Branch::kWhole, branch.cost = branch.planes * plane_cost;
    }
  }

  void follow_route(const Branch& branch) {
    if (branch.route == Branch::kWhole && add_images(branch)) return;
    if (branch.route != Branch::kPulses && !branch.children.empty()) {
      for (const Branch& child : branch.children) follow_route(child);
      return;
    }
    for (int n = branch.first; n < branch.first + branch.count; ++n) {
      if (reaching(n, 1)) add_step(kProjectPulses, n, /*may_join=*/!plan_.steps.empty());
    }
  }

  // Puts a branch's image on each of its planes into the batch. That fails if the exact sizes turn
  // out too large, or if a plane cannot stand in for the ground.
  bool add_images(const Branch& branch) {
    const auto height = [&](int plane) {  // The planes lie at Chebyshev's nodes.
      const double t = cos(kPi * (plane + 0.5) / branch.planes);
      return (tile_.low + tile_.high + (tile_.high - tile_.low) * t) / 2;
    };
    std::vector<Draft> drafts;
    for (int plane = 0; plane < branch.planes; ++plane) {
      if (tile_.low == tile_.high) {
        drafts.push_back(draft(branch, outline_, {}));
      } else {
        Outline level{{}, outline_.spacing};
        for (const Vec3& point : outline_.points) {
          const auto moved = branch.image->frame.at_height(point, height(plane));
          if (!moved) return false;
          level.points.push_back(*moved);
        }
        const Branch regrown = grow(branch.first, branch.count, level, &branch.image->frame);
        if (!regrown.image) return false;
        drafts.push_back(draft(regrown, level, {}));
      }
      if (drafts.back().samples() > factoring_.most_samples) return false;
      // Its weight is the polynomial in height that is 1 on this plane and 0 on the others.
      Polar& image = drafts.back().image;
      for (int other = 0; other < branch.planes; ++other) {
        if (other == plane) continue;
        image.roots[image.degree++] = height(other);
        image.gain /= height(plane) - height(other);
      }
    }
    for (Draft& one : drafts) {
      const double samples = one.samples();
      if (batch_samples_ + samples > factoring_.batch_samples) finish_batch();
      batch_samples_ += samples;
      batch_.push_back(std::move(one));
    }
    return true;
  }

  // Lays out a branch's image and those that are merged into it.
  // `margin` is how far beyond the outline the parent's own taps reach.
  Draft draft(const Branch& branch, const Outline& outline, RangeCosine margin) const {
    const Subaperture& own = *branch.image;
    const double reach = factoring_.taps / 2 + kTapSlack;
    margin = {margin.range + reach * own.step.range, margin.cosine + reach * own.step.cosine};
    const RangeCosine first{own.low.range - margin.range, own.low.cosine - margin.cosine};
    const auto count = [](double span, double step) {
      return int(lesser(span / step, kMostSide)) + 2;
    };
    const int ranges = count(own.high.range + margin.range - first.range, own.step.range);
    const int beams = count(own.high.cosine + margin.cosine - first.cosine, own.step.cosine);
    Vec3 anchor{};
    for (const Vec3& point : outline.points) anchor = anchor + point * (1. / outline.points.size());
    const int padded_ranges = (ranges + kRangeMultiple - 1) / kRangeMultiple * kRangeMultiple;
    Draft result{lay_out(own, anchor, first, padded_ranges, beams), {}};
    result.image.first = branch.first, result.image.count = branch.count;
    result.image.from_pulses = !branch.is_merged;
    if (!branch.is_merged) return result;
    for (const Branch& child : branch.children) {
      result.children.push_back(
          draft(child, outline, child.image->margin_for(own, margin, outline)));
    }
    return result;
  }

  // Numbers the images level by level, so that each level is one step and siblings are adjacent.
  void finish_batch() {
    const int start = plan_.images.size();
    std::vector<const Draft*> order;
    for (const Draft& one : batch_) order.push_back(&one);
    std::vector<size_t> levels{0};  // where each starts in `order`
    Int64 offset = 0;
    while (levels.back() < order.size()) {
      const size_t level_start = levels.back();
      levels.push_back(order.size());
      for (size_t i = level_start; i < levels.back(); ++i) {
        Polar image = order[i]->image;
        image.offset = offset;
        offset += Int64(image.ranges) * image.beams;
        if (!image.from_pulses) {
          image.first = start + order.size(), image.count = order[i]->children.size();
          for (const Draft& child : order[i]->children) order.push_back(&child);
        }
        plan_.images.push_back(image);
      }
    }
    // The deepest level is formed first, and the first level is then projected.
    for (size_t level = levels.size() - 1; level > 0; --level) {
      for (size_t i = levels[level - 1]; i < levels[level]; ++i) {
        add_step(order[i]->image.from_pulses ? kFromPulses : kFromImages, start + i,
                 /*may_join=*/i > levels[level - 1]);
      }
    }
    for (size_t i = 0; i < batch_.size(); ++i)
      add_step(kProjectImages, start + i, /*may_join=*/i > 0);
    plan_.samples = std::max(plan_.samples, offset);
    batch_.clear();
    batch_samples_ = 0;
  }

  // With `may_join`, an item that follows on from the last step only lengthens it.
  void add_step(int kind, int item, bool may_join) {
    Step* last = may_join ? &plan_.steps.back() : nullptr;
    if (last && last->kind == kind && last->first + last->count == item) {
      ++last->count;
    } else {
      plan_.steps.push_back({kind, item, 1});
    }
  }

  const Pulse* pulses_;
  const Beam& beam_;
  const Tile& tile_;
  const Factoring& factoring_;
  const Outline outline_ = outline_of(tile_);
  std::vector<int> reaching_before_;  // for each pulse, how many before it reach the tile
  std::vector<Draft> batch_;          // the images that share the workspace
  double batch_samples_ = 0;
  Plan plan_;
};

}  // namespace

bool reaches(const Pulse& pulse, int bins, const Beam& beam, const Tile& tile) {
  // The tile is taken as a box, with `half` from its middle to a corner.
  const Vec3 half{(tile.columns - 1) * tile.step_x / 2, (tile.rows - 1) * tile.step_y / 2,
                  (tile.high - tile.low) / 2};
  const Vec3 ray = Vec3{tile.x, tile.y, tile.low} + half - pulse.position;
  const Vec3 size{fabs(ray.x), fabs(ray.y), fabs(ray.z)}, gap = size - half;
  const double nearest = length({greater(gap.x, 0), greater(gap.y, 0), greater(gap.z, 0)});
  const double farthest = length(size + half);
  if (farthest < pulse.first_m || nearest > pulse.first_m + bins / pulse.bins_per_m) return false;
  if (beam.taper == 0) return true;
  const Vec3 heading = beam.heading;
  const double along = dot(ray, heading);
  const double spread = dot(half, {fabs(heading.x), fabs(heading.y), fabs(heading.z)});
  const double least = along - spread, most = along + spread;
  const double least_cosine = least / (least > 0 ? farthest : nearest);
  const double most_cosine = most / (most > 0 ? nearest : farthest);
  const bool is_ahead = least_cosine > beam.centre + beam.edge;
  const bool is_behind = most_cosine < beam.centre - beam.edge;
  return !is_ahead && !is_behind;
}

Plan make_plan(const Pulse* pulses, int count, int bins, const Beam& beam, const Tile& tile,
               const Factoring& factoring) {
  return Planner(pulses, count, bins, beam, tile, factoring).run();
}

}  // namespace widelane::radar
