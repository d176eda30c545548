#include "widelane/gnss/measuring/breaks.h"

#include <algorithm>
#include <limits>

namespace widelane::gnss {
namespace {

using Prompts = std::map<int, std::vector<BreakDetector::Prompt>>;

// A channel counts once it has been locked for longer than its test takes.
constexpr int kSteadyPeriods = 150;
constexpr int kKeptPeriods = kSteadyPeriods + 300;  // and the longest windows
constexpr int kMostTicks = 20000;  // are looked at; only a gap puts so many between two epochs

// Weak prompts are summed into bins. Longer ones would too often span a change of the data bit.
constexpr float kBinSnr = 3, kLeastSnr = 1e-3;
constexpr int kLongestBin = 8;

// The signals have vanished if over so many bins they clearly have under this share of their power.
constexpr int kVanishWindows[] = {1, 4, 16, 32};
constexpr double kVanishedShare = 0.25, kVanishSigmas = 6;

// A turn is measured on the squared prompts, which have no data bits, between two windows.
constexpr float kTurnSigmaRad = 0.4;  // the shortest windows are made long enough for this
constexpr int kLongestTurnWindow = 12;
constexpr float kLargestTurnVariance = 1;  // beyond this, too little of a signal is left to tell
constexpr float kMotionSigmaRad = 0.15;    // what the loops may let through of a jerk
// A turn that channels share is the oscillator's. Fewer than this may share one by chance, so it
// is then believed only up to a size.
constexpr size_t kChannelsToShare = 4;
constexpr float kLargestCommonRad = 1;
// The evidence is the logarithm of the odds that the channels have turned at random.
constexpr float kMostEvidenceOfOne = 7;  // as any one may be disturbed by something else
constexpr float kEnoughEvidence = 15, kSuspectEvidence = 6;
constexpr float kWorthWeighingRad = 0.7;  // in a third of the channels; the rest is mostly spared

// A jammer that starts or stops disturbs the prompts too, but it changes their strength. So a
// channel counts only if that is the same after the step as it was this many bins before it.
constexpr int kSameBins = 24;
constexpr float kSameRatio = 1.26;  // 1 dB

// Bounds that keep a damaged record from overflowing.
constexpr float kLargestCn0Dbhz = 100, kLargestPrompt = 1e4;

// A sum of prompts with unit noise. That of an unsteady channel is all zeros.
struct Bin {
  Complex64 value;
  float snr;
  bool has_phase;

  float least_snr() const { return std::max(snr, kLeastSnr); }
};

using Bins = std::vector<std::vector<Bin>>;  // [channel][bin]

// The median of a sample of them.
float typical_snr(const Prompts& prompts) {
  constexpr size_t kStep = 97;
  std::vector<float> snrs;
  for (const auto& [prn, own] : prompts) {
    for (size_t i = 0; i < own.size(); i += kStep) snrs.push_back(own[i].snr);
  }
  const auto middle = snrs.begin() + snrs.size() / 2;
  std::nth_element(snrs.begin(), middle, snrs.end());
  return std::max(*middle, kLeastSnr);
}

// `count` bins of one channel, each of so many periods.
std::vector<Bin> as_bins(const std::vector<BreakDetector::Prompt>& prompts, Int64 first_tick,
                         int periods, int count) {
  std::vector<const BreakDetector::Prompt*> by_tick(size_t(count) * periods);
  for (const auto& prompt : prompts) {
    const size_t tick = prompt.tick - first_tick;
    if (tick < by_tick.size()) by_tick[tick] = &prompt;
  }
  std::vector<Bin> bins(count);
  const float scale = 1 / sqrtf(periods);
  int held = 0;  // of the last kSteadyPeriods
  for (int index = 0, tick = 0; index < count; ++index) {
    Bin sum{{0, 0}, 0, true};
    bool is_whole = true;
    for (int i = 0; i < periods; ++i, ++tick) {
      const BreakDetector::Prompt* prompt = by_tick[tick];
      held += (prompt != nullptr) - (tick >= kSteadyPeriods && by_tick[tick - kSteadyPeriods]);
      // With Doppler, a channel now and then has no period that ends in a tick.
      is_whole &= prompt && held >= kSteadyPeriods - 1;
      if (!is_whole) continue;
      sum.value = sum.value + prompt->value * scale;
      sum.snr += prompt->snr;
      sum.has_phase &= prompt->has_phase;
    }
    if (is_whole) bins[index] = sum;
  }
  return bins;
}

// The last bin with which a window ends that the signals are missing from, or -1.
int last_vanished(const Bins& bins) {
  struct Power {
    double found, expected, variance;
  };
  const int count = bins[0].size();
  std::vector<Power> before(count + 1);  // the totals of all earlier bins
  for (int index = 0; index < count; ++index) {
    Power total = before[index];
    for (const auto& own : bins) {
      const Bin& bin = own[index];
      // Strong channels count alike, and weak ones less.
      const float weight = bin.snr / (bin.snr * bin.snr + kBinSnr);
      total.found += weight * (power(bin.value) - 1);
      total.expected += weight * bin.snr;
      total.variance += weight * weight * (2 * bin.snr + 1);
    }
    before[index + 1] = total;
  }
  for (int index = count - 1; index >= 0; --index) {
    for (const int width : kVanishWindows) {
      const Power &end = before[index + 1], &start = before[std::max(index + 1 - width, 0)];
      const double found = end.found - start.found, expected = end.expected - start.expected;
      const double noise = kVanishSigmas * kVanishSigmas * (end.variance - start.variance);
      const bool is_clear = (expected - found) * (expected - found) > noise + 1e-6;
      if (is_clear && found < kVanishedShare * expected) return index;
    }
  }
  return -1;
}

// Of one bin's square.
float angle_variance(float snr) { return (2 * snr + 1) / (snr * snr); }

// Weighs whether the carriers jumped between two windows. One bin lies between those, as the drop
// cuts it in two.
class Turns {
 public:
  Turns(const Bins& bins, int width) : bins_(bins), width_(width) {
    for (const auto& own : bins) {
      std::vector<Complex64> squares(own.size()), means(own.size());
      Complex128 sum{0, 0};
      for (int i = 0; i < int(own.size()); ++i) {
        squares[i] = own[i].value * own[i].value * (1 / (own[i].least_snr() * width));
        sum = sum + widen(i >= width ? squares[i] - squares[i - width] : squares[i]);
        means[i] = narrow(sum);
      }
      means_.push_back(std::move(means));
    }
  }

  // For the windows that end with bin `last`.
  float evidence(int last) const {
    if (last <= width_ || !is_worth_weighing(last)) return 0;
    std::vector<Turn> turns;
    size_t left = 0;
    for (size_t channel = 0; channel < bins_.size(); ++channel) {
      const Turn turn = measure(channel, last);
      if (!(bins_[channel][last].snr > 0 && turn.variance < kLargestTurnVariance)) continue;
      ++left;
      if (had_phase(channel, last) && is_as_strong(channel, last)) turns.push_back(turn);
    }
    return 2 * turns.size() >= left ? evidence_of(turns) : 0;
  }

 private:
  struct Turn {
    float angle, variance;
  };

  int before(int last) const { return last - width_ - 1; }  // the end of the earlier window

  Complex64 product(size_t channel, int last) const {
    return means_[channel][last] * conj(means_[channel][before(last)]);
  }

  bool had_phase(size_t channel, int last) const { return bins_[channel][before(last)].has_phase; }

  bool is_worth_weighing(int last) const {
    const float slope = tanf(kWorthWeighingRad);
    int counted = 0, moved = 0;
    for (size_t channel = 0; channel < bins_.size(); ++channel) {
      if (!(had_phase(channel, last) && bins_[channel][last].snr > 0)) continue;
      const Complex64 turn = product(channel, last);
      ++counted;
      moved += fabsf(turn.im) > slope * turn.re;
    }
    return moved >= std::max(counted / 3, 1);
  }

  bool is_as_strong(size_t channel, int last) const {
    const auto snr = [&](int bin) { return bins_[channel][std::max(bin, 0)].least_snr(); };
    for (const int lag : {1, kSameBins}) {
      const float ratio = snr(last - width_ + 1) / snr(last - width_ - lag);
      if (!(ratio < kSameRatio && ratio > 1 / kSameRatio)) return false;
    }
    return snr(last) < kSameRatio * snr(before(last));  // a drop can only weaken it
  }

  Turn measure(size_t channel, int last) const {
    float variance = kMotionSigmaRad * kMotionSigmaRad;
    for (const int end : {last, before(last)}) {
      const float size = clampf(sqrtf(power(means_[channel][end])), kLeastSnr, 1);
      variance += angle_variance(bins_[channel][last].least_snr() * size) / width_;
    }
    const Complex64 turn = product(channel, last);
    return {atan2f(turn.im, turn.re), variance};
  }

  // Without a drop, the angles have von Mises distributions.
  static float evidence_of(const std::vector<Turn>& turns) {
    Complex64 sum{0, 0};
    for (const auto [angle, variance] : turns) {
      const float weight = 1 / (variance + kTurnSigmaRad * kTurnSigmaRad);
      sum = sum + Complex64{cosf(angle), sinf(angle)} * weight;
    }
    const float largest = turns.size() < kChannelsToShare ? kLargestCommonRad : kPi;
    const float common = clampf(atan2f(sum.im, sum.re), -largest, largest);
    float evidence = 0;
    for (const auto [angle, variance] : turns) {
      const float own =
          (1 - cosf(angle - common)) / variance + logf(variance / kRadiansPerCycle) / 2;
      evidence += std::min(own, kMostEvidenceOfOne);
    }
    return evidence;
  }

  const Bins& bins_;
  int width_;
  std::vector<std::vector<Complex64>> means_;  // of the squares in the window that ends with a bin
};

// For each bin from `first` on, that the carriers jumped just before a window that ends with it.
std::vector<float> evidence_of_turns(const Bins& bins, float bin_snr, int first) {
  // A wide loop takes a step out before a long window ends. But a long drop moves the codes and
  // leaves little of the signals, which a short one cannot measure.
  const float least = ceilf(2 * angle_variance(bin_snr) / (kTurnSigmaRad * kTurnSigmaRad));
  std::vector<float> strongest(bins[0].size());
  for (const int factor : {1, 3}) {
    const Turns turns(bins, clampf(factor * least, 1, kLongestTurnWindow));
    for (int last = first; last < int(strongest.size()); ++last) {
      strongest[last] = std::max(strongest[last], turns.evidence(last));
    }
  }
  return strongest;
}

int last_over(const std::vector<float>& evidence, float least) {
  int index = int(evidence.size()) - 1;
  while (index >= 0 && evidence[index] < least) --index;
  return index;
}

}  // namespace

void BreakDetector::add(const Record* records, size_t count) {
  constexpr float kNepersPerDb = 0.23025851;
  std::vector<Prompt>* own = nullptr;
  const double ticks_per_sample = 1 / period_samples_;
  for (const Record* record = records; record < records + count; ++record) {
    const Complex64 value = record->beam[kPrompt];
    if (!(record->locked && power(value) < kLargestPrompt * kLargestPrompt)) continue;
    const float snr = expf(clampf(record->cn0_dbhz, 0, kLargestCn0Dbhz) * kNepersPerDb) * period_s_;
    if (!own) own = &prompts_[record->prn];
    own->push_back(
        {Int64(record->sample * ticks_per_sample), value, snr, record->locked == kPhaseLock});
  }
}

Breaks BreakDetector::find(Int64 end_sample) {
  const Int64 first_new_tick = end_tick_;
  end_tick_ = end_sample / period_samples_;
  if (prompts_.empty()) return {};
  Int64 first_tick = std::numeric_limits<Int64>::max(), last_tick = 0;
  for (const auto& [prn, own] : prompts_) {
    first_tick = std::min(first_tick, own.front().tick);
    last_tick = std::max(last_tick, own.back().tick);
  }
  first_tick = std::max(first_tick, last_tick - kMostTicks);
  const float snr = typical_snr(prompts_);
  const int periods = std::min<float>(ceilf(kBinSnr / snr), kLongestBin);
  const int count = std::max<Int64>(last_tick + 1 - first_tick, 0) / periods;
  Bins bins;
  for (const auto& [prn, own] : prompts_) bins.push_back(as_bins(own, first_tick, periods, count));
  forget_before(end_tick_ - kKeptPeriods);

  const int first_new = std::clamp<Int64>((first_new_tick - first_tick) / periods, 0, count);
  const auto sample_after = [&](int bin) -> std::optional<Int64> {
    if (bin < first_new) return std::nullopt;
    return llround((first_tick + (bin + 1) * periods) * period_samples_);
  };
  const std::vector<float> evidence = evidence_of_turns(bins, snr * periods, first_new);
  return {sample_after(last_over(evidence, kEnoughEvidence)),
          sample_after(last_over(evidence, kSuspectEvidence)), sample_after(last_vanished(bins))};
}

void BreakDetector::forget_before(Int64 tick) {
  for (auto channel = prompts_.begin(); channel != prompts_.end();) {
    std::vector<Prompt>& own = channel->second;
    const auto is_recent = [&](const Prompt& prompt) { return prompt.tick >= tick; };
    own.erase(own.begin(), std::find_if(own.begin(), own.end(), is_recent));
    channel = own.empty() ? prompts_.erase(channel) : std::next(channel);
  }
}

}  // namespace widelane::gnss
