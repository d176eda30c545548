// Tuning and resampling on the GPU, with a thread for each output; resample.h defines them.
#include "widelane/dsp/resample.h"

using namespace widelane;

WIDELANE_SHARED float undamaged(float value) { return fabsf(value) < kLargestSample ? value : 0; }

extern "C" __global__ void tune(Int64 count, const void* samples, int sc16, dsp::Resampling plan,
                                float2* out) {
  const Int64 n = Int64(blockIdx.x) * blockDim.x + threadIdx.x;
  if (n >= count) return;
  float2 x;
  if (sc16) {
    const short2 pair = static_cast<const short2*>(samples)[n];
    x = {pair.x / kSc16FullScale, pair.y / kSc16FullScale};
  } else {
    x = static_cast<const float2*>(samples)[n];
  }
  x = {(undamaged(x.x) - plan.dc_re) * plan.gain_re, (undamaged(x.y) - plan.dc_im) * plan.gain_im};
  const double cycles = plan.cycles * n;
  float cosine, sine;
  sincospif(2 * float(cycles - rint(cycles)), &sine, &cosine);
  out[n] = {x.x * cosine - x.y * sine, x.x * sine + x.y * cosine};
}

// Unlike the CPU's, this table has each tap once. It is read four taps at a time.
extern "C" __global__ void resample(Int64 count, const float2* __restrict__ tuned,
                                    dsp::Resampling plan, const float4* __restrict__ table,
                                    float2* out) {
  const Int64 i = Int64(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i >= count) return;
  const double position = plan.start + (i / plan.width * plan.period + i % plan.width) * plan.step;
  const float2* x = tuned + Int64(position) - (plan.taps / 2 - 1);
  table += int((position - floor(position)) * plan.phases + 0.5) * (plan.taps / 4);
  float2 sum = {0, 0};
  for (int k = 0; k < plan.taps / 4; ++k, x += 4) {
    const float4 h = table[k];
    sum.x += x[0].x * h.x + x[1].x * h.y + x[2].x * h.z + x[3].x * h.w;
    sum.y += x[0].y * h.x + x[1].y * h.y + x[2].y * h.z + x[3].y * h.w;
  }
  out[i] = sum;
}
