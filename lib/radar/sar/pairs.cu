// Back-projection of pairs of antennas, with a thread for each point. Built with REAL, REFRACTS and
// DIRECTED, which are the template arguments in pairs.h.
#include "widelane/radar/sar/pairs.h"

using namespace widelane;
using namespace widelane::radar;

extern "C" __global__ void add_pairs(int count, const REAL* __restrict__ coordinates,
                                     const Pair<REAL>* __restrict__ pairs, int pair_count,
                                     const float2* __restrict__ profiles, int bins,
                                     const Setting<REAL> setting, float2* sums) {
  const int point = blockIdx.x * blockDim.x + threadIdx.x;
  if (point >= count) return;
  const REAL x = coordinates[point], y = coordinates[count + point];
  const REAL z = coordinates[2 * Int64(count) + point];
  float2 sum = sums[point];
  for (int n = 0; n < pair_count; ++n, profiles += bins) {
    const Echo echo = echo_of<REFRACTS, DIRECTED>(pairs[n], setting, x, y, z);
    const float bin = clampf(echo.bin, 0, bins - 2);
    const int whole = bin;
    const float2 a = profiles[whole], b = profiles[whole + 1];
    const float re = a.x + (b.x - a.x) * (bin - whole), im = a.y + (b.y - a.y) * (bin - whole);
    float sine, cosine;
    __sincosf(kRadiansPerCycle * echo.cycles, &sine, &cosine);
    sum.x += echo.gain * (re * cosine - im * sine);
    sum.y += echo.gain * (re * sine + im * cosine);
  }
  sums[point] = sum;
}
