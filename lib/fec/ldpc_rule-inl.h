// The rule of ldpc.h's Check, for a vector of checks. Included once for each target.
#if defined(WIDELANE_FEC_LDPC_RULE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef WIDELANE_FEC_LDPC_RULE_INL_H_
#undef WIDELANE_FEC_LDPC_RULE_INL_H_
#else
#define WIDELANE_FEC_LDPC_RULE_INL_H_
#endif

#include <hwy/highway.h>

#include "widelane/fec/ldpc.h"

HWY_BEFORE_NAMESPACE();
namespace widelane::ldpc::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// Wider vectors would waste more of their lanes on a group's end.
using Signed = hn::CappedTag<int8_t, 32>;
using Unsigned = hn::RebindToUnsigned<Signed>;
using Totals = hn::Vec<Signed>;
using Sureness = hn::Vec<Unsigned>;
constexpr int kLanes = hn::MaxLanes(Signed());

HWY_INLINE Sureness sureness_of(Totals totals) { return hn::BitCast(Unsigned(), hn::Abs(totals)); }

HWY_INLINE Sureness correction_table() {
  HWY_ALIGN uint8_t table[16];
  for (int steps = 0; steps < 16; ++steps) table[steps] = correction(steps);
  return hn::LoadDup128(Unsigned(), table);
}

struct Checks {
  Sureness table, least, others;

  HWY_INLINE Checks(Sureness corrections, Sureness first, Sureness second)
      : table(corrections), least(hn::Min(first, second)), others(hn::Max(first, second)) {}

  HWY_INLINE Sureness corrections(Sureness steps) const {
    return hn::TableLookupBytes(table, hn::Min(steps, hn::Set(Unsigned(), 15)));
  }
  HWY_INLINE Sureness of_sum(Sureness a, Sureness b) const {
    const Sureness low = hn::Min(a, b), high = hn::Max(a, b);
    const Sureness raised = hn::Add(low, corrections(hn::SaturatedAdd(a, b)));
    return hn::SaturatedSub(raised, corrections(hn::Sub(high, low)));
  }
  HWY_INLINE void add(Sureness sureness) {
    others = of_sum(others, hn::Max(sureness, least));
    least = hn::Min(sureness, least);
  }
  HWY_INLINE Sureness for_the_rest() const { return of_sum(least, others); }
};

}  // namespace widelane::ldpc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
