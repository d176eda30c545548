// Spread-spectrum signals on the GPU: a thread a sample, and one row of the grid an element.
#include "widelane/gnss/synthesis.h"

using namespace widelane;
using namespace widelane::gnss;

// `count` is the samples of one element. Synthesis in synthesis.h gives the arrays' shapes.
extern "C" __global__ void add_emitters(Int64 count, int emitters, int segment_samples,
                                        int code_chips, int symbol_count, const Ray* rays,
                                        const float* codes, const float* symbols,
                                        const double* delays, const float2* gains, float2* out) {
  const Int64 index = Int64(blockIdx.x) * blockDim.x + threadIdx.x;
  if (index >= count) return;
  const int n = index % segment_samples;
  const unsigned element = blockIdx.y, elements = gridDim.y;
  float2 sum{0, 0};
  for (int emitter = 0; emitter < emitters; ++emitter) {
    const Int64 row = index / segment_samples * emitters + emitter;
    const Ray ray = rays[row];
    const auto signed_chip = [&](int chip) {
      return codes[emitter * code_chips + chip % code_chips] *
             symbols[emitter * symbol_count + min(chip / code_chips, symbol_count - 1)];
    };
    const double position = ray.chip - delays[row * elements + element] + n * ray.chip_step;
    const int whole = int(position);
    // The share of the sample that lies in the next chip.
    const float share = fmaxf(float(position - whole - 1) / float(ray.chip_step) + 1, 0);
    const float now = signed_chip(whole), value = now + share * (signed_chip(whole + 1) - now);
    const double cycles = ray.cycles + n * ray.cycle_step;
    float sine, cosine;
    sincospif(2 * float(cycles - floor(cycles)), &sine, &cosine);
    const float2 gain = gains[row * elements + element];
    sum.x += value * (cosine * gain.x - sine * gain.y);
    sum.y += value * (sine * gain.x + cosine * gain.y);
  }
  out[element * count + index].x += sum.x;
  out[element * count + index].y += sum.y;
}
