// Sample-by-sample operations on the GPU, with a thread for each output; streams.h defines them.
#include "widelane/dsp/noise.h"

using namespace widelane;

extern "C" __global__ void add_filtered(Int64 count, const float2* x, const float* taps, int length,
                                        float gain_re, float gain_im, float2* out) {
  const Int64 n = Int64(blockIdx.x) * blockDim.x + threadIdx.x;
  if (n >= count) return;
  float2 sum{0, 0};
  for (int k = 0; k < length; ++k) {
    sum.x += taps[k] * x[n + k].x;
    sum.y += taps[k] * x[n + k].y;
  }
  out[n].x += sum.x * gain_re - sum.y * gain_im;
  out[n].y += sum.x * gain_im + sum.y * gain_re;
}

extern "C" __global__ void fill_noise(Int64 count, float2* out, float rms, unsigned first_key,
                                      unsigned second_key) {
  const Int64 n = Int64(blockIdx.x) * blockDim.x + threadIdx.x;
  if (n >= count) return;
  const unsigned first = dsp::mix_bits(dsp::mix_bits(unsigned(n)) + first_key);
  const unsigned second = dsp::mix_bits(first ^ second_key);
  // Box and Muller's method, from the top 23 bits of each word, as on the CPU.
  const float radius = rms * sqrtf(-logf(((first >> 9) + 0.5f) * 0x1p-23f));
  float sine, cosine;
  sincospif(((second >> 9) + 0.5f) * 0x1p-22f, &sine, &cosine);
  out[n] = {radius * cosine, radius * sine};
}

// `count` is of floats, two for each sample.
extern "C" __global__ void quantise(Int64 count, const float* in, int limit, short* out) {
  const Int64 n = Int64(blockIdx.x) * blockDim.x + threadIdx.x;
  if (n < count) out[n] = short(rintf(fminf(fmaxf(in[n], -limit), limit - 1)));
}
