#include "widelane/fec/coding.h"

#include <algorithm>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "fec/coding.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernel-inl.h"

HWY_BEFORE_NAMESPACE();
namespace widelane::fec::HWY_NAMESPACE {
using namespace widelane::HWY_NAMESPACE;

// Punctures a row or, if it `spreads`, depunctures it. `moves` has an entry for each phase.
void shuffle_row(const Puncturing::Move* moves, size_t period, size_t phase, bool spreads,
                 const int8_t* in, size_t in_size, int8_t* out, size_t out_size) {
  constexpr size_t kBytes = Puncturing::kMoveBytes;
  const hn::Full128<int8_t> d;
  const size_t phase_step = kBytes % period;
  for (size_t from = 0, to = 0; to < out_size;) {
    const Puncturing::Move& move = moves[phase];
    const auto order = hn::LoadU(hn::Full128<uint8_t>(), spreads ? move.spread : move.gather);
    const auto bytes = load_some(d, in + from, in_size - from);
    store_some(hn::TableLookupBytesOr0(bytes, hn::BitCast(d, order)), d, out + to, out_size - to);
    from += spreads ? move.kept : kBytes;
    to += spreads ? kBytes : move.kept;
    phase += phase_step;
    if (phase >= period) phase -= period;
  }
}

// Roughly the geometric mean of the values' sizes, or 1 if none has a usable size.
//
// A float's bit pattern is close to its logarithm, so the patterns' upper halves are averaged. Sums
// of integers do not depend on the width of the vectors, as sums of floats would.
float geometric_mean(const float* values, size_t count) {
  constexpr float kLeastUsable = 1e-30f,
                  kMostUsable = 1e30f;  // these leave out 0, infinity and NaN
  constexpr size_t kTile = 4096;        // so few halves cannot overflow a 32-bit sum
  const hn::ScalableTag<float> d;
  const hn::RebindToSigned<decltype(d)> di;
  uint64_t total = 0, used = 0;
  for (size_t first = 0; first < count; first += kTile) {
    auto sum = hn::Zero(di);
    for (size_t i = first; i < std::min(first + kTile, count); i += hn::Lanes(d)) {
      const auto size = hn::Abs(load_some(d, values + i, count - i));
      const auto usable =
          hn::And(hn::Gt(size, hn::Set(d, kLeastUsable)), hn::Lt(size, hn::Set(d, kMostUsable)));
      const auto pattern = hn::BitCast(di, hn::IfThenElseZero(usable, size));
      sum = hn::Add(sum, hn::ShiftRight<16>(pattern));
      used += hn::CountTrue(d, usable);
    }
    total += hn::GetLane(hn::SumOfLanes(di, sum));
  }
  float mean = 1;
  if (used) {
    const uint32_t pattern = uint32_t((total << 16) / used);
    std::memcpy(&mean, &pattern, sizeof mean);
  }
  return mean;
}

void quantise_values(const float* values, size_t count, float scale, int8_t* soft) {
  // The geometric mean becomes this, so that only values of over five times its size are clipped.
  constexpr float kTypical = 24;
  const hn::ScalableTag<float> d;
  const hn::Rebind<int8_t, decltype(d)> d8;
  const auto gain = hn::Set(d, scale > 0 ? scale : kTypical / geometric_mean(values, count));
  const auto rounded = [&](size_t i, size_t available) HWY_ATTR {
    const auto scaled = hn::Mul(load_some(d, values + i, available), gain);
    const auto number = hn::IfThenElseZero(hn::Eq(scaled, scaled), scaled);  // NaN becomes zero
    const auto clipped = hn::Min(hn::Max(number, hn::Set(d, -kCertain)), hn::Set(d, kCertain));
    return hn::DemoteTo(d8, hn::NearestInt(clipped));
  };
  size_t i = 0;
  for (; i + hn::Lanes(d) <= count; i += hn::Lanes(d))
    hn::StoreU(rounded(i, hn::Lanes(d)), d8, soft + i);
  if (i < count) store_some(rounded(i, count - i), d8, soft + i, count - i);
}

}  // namespace widelane::fec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace widelane::fec {

HWY_EXPORT(shuffle_row);
HWY_EXPORT(quantise_values);

Code::Code(int constraint, const std::vector<unsigned>& polynomials, unsigned inverted)
    : constraint(constraint), polynomials(polynomials), inverted(inverted) {
  // The code is linear and remembers at most a byte, so each byte's part can be looked up.
  for (unsigned byte = 0; byte < 256; ++byte) {
    uint32_t current = 0, next = 0;
    unsigned contents = 0;
    for (int step = 0; step < 8; ++step) {
      const unsigned input = (byte >> (7 - step)) & 1;
      contents = (contents >> 1) | (input << (constraint - 1));
      current |= (label(contents) ^ inverted) << (step * outputs());
    }
    for (int step = 0; step < 8; ++step) {
      contents >>= 1;
      next |= label(contents) << (step * outputs());
    }
    from_current_[byte] = current;
    from_previous_[byte] = next;
  }
}

unsigned Code::label(unsigned contents) const {
  unsigned bits = 0;
  for (int i = 0; i < outputs(); ++i) bits |= __builtin_parity(contents & polynomials[i]) << i;
  return bits;
}

void Code::encode(const uint8_t* bytes, size_t count, uint8_t previous, uint8_t* coded) const {
  const size_t width = outputs();
  for (size_t i = 0; i < count; ++i) {
    const uint8_t current = bytes[i];
    const uint32_t word = from_current_[current] ^ from_previous_[previous];
    std::memcpy(coded + i * width, &word, sizeof word);
    previous = current;
  }
}

Puncturing::Puncturing(const std::vector<uint8_t>& pattern)
    : pattern_(pattern), kept_before_(1), moves_(pattern.size()) {
  constexpr uint8_t kGivesZero = 0x80;  // as an index of TableLookupBytesOr0
  for (size_t phase = 0; phase < period(); ++phase) {
    kept_before_.push_back(kept_before_.back() + (pattern[phase] ? 1 : 0));
    Move& move = moves_[phase];
    for (uint8_t i = 0; i < kMoveBytes; ++i) {
      const bool sent = pattern[(phase + i) % period()];
      move.spread[i] = sent ? move.kept : kGivesZero;
      if (sent) move.gather[move.kept++] = i;
    }
  }
}

size_t Puncturing::kept(size_t phase, size_t count) const {
  const size_t end = phase + count;
  return end / period() * kept_before_.back() + kept_before_[end % period()] - kept_before_[phase];
}

void Puncturing::puncture(Grid<const int8_t> all, Grid<int8_t> sent, size_t rows, size_t phase,
                          size_t count) const {
  const auto shuffle = HWY_DYNAMIC_DISPATCH(shuffle_row);
  const size_t size = kept(phase, count);
  for (size_t r = 0; r < rows; ++r)
    shuffle(moves_.data(), period(), phase, /*spreads=*/false, all[r], count, sent[r], size);
}

void Puncturing::depuncture(Grid<const int8_t> sent, Grid<int8_t> all, size_t rows, size_t phase,
                            size_t count) const {
  const auto shuffle = HWY_DYNAMIC_DISPATCH(shuffle_row);
  const size_t size = kept(phase, count);
  for (size_t r = 0; r < rows; ++r)
    shuffle(moves_.data(), period(), phase, /*spreads=*/true, sent[r], size, all[r], count);
}

void quantise(const float* values, size_t count, float scale, int8_t* soft) {
  HWY_DYNAMIC_DISPATCH(quantise_values)(values, count, scale, soft);
}

}  // namespace widelane::fec
#endif
