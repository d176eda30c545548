// The FFT, for kernels that join their own steps to its input and its output. Included once for
// each target.
//
// With L lanes, lane l takes samples l, l + L, l + 2 L and so on, and the lanes make their
// transforms side by side, in place and without a shuffle. Transforms of L points across the lanes
// then join them. Real and imaginary parts have vectors of their own.
#if defined(WIDELANE_DSP_FFT_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef WIDELANE_DSP_FFT_INL_H_
#undef WIDELANE_DSP_FFT_INL_H_
#else
#define WIDELANE_DSP_FFT_INL_H_
#endif

#include <hwy/aligned_allocator.h>
#include <hwy/highway.h>

#include <stdexcept>

#include "dsp/butterflies-inl.h"
#include "widelane/dsp/fft.h"

HWY_BEFORE_NAMESPACE();
namespace widelane::dsp::HWY_NAMESPACE {

// A transform of at most this many bytes makes all its passes in the first cache.
constexpr size_t kCachedFftBytes = 16 << 10;

// One pass over one transform, whose vectors `read` gives by their index. kRadix is 0 for a radix
// that has no code of its own.
template <int kRadix, class Read>
HWY_INLINE void split_with(const Fft::Pass& pass, const Read& read, float* out) {
  const int radix = kRadix ? kRadix : pass.radix, apart = pass.size / radix;
  const Complex64 *twiddle = pass.twiddles.data(), *roots = pass.roots.data();
  for (int k = 0; k < apart; ++k, twiddle += radix - 1) {
    Values x[kRadix ? kRadix : kLargestFftPrime];
    HWY_UNROLL(8)
    for (int i = 0; i < radix; ++i) x[i] = read(k + i * apart);
    butterfly<kRadix>(x, radix, roots);
    store_parts(x[0], out, k);
    HWY_UNROLL(8)
    for (int i = 1; i < radix; ++i) store_parts(x[i] * spread(twiddle[i - 1]), out, k + i * apart);
  }
}

// A pass over `count` consecutive transforms.
template <int kRadix, class Read>
HWY_INLINE void split_all(const Fft::Pass& pass, int count, const Read& read, float* out) {
  for (int i = 0, first = 0; i < count; ++i, first += pass.size) {
    const auto read_own = [&](int k) HWY_ATTR { return read(first + k); };
    split_with<kRadix>(pass, read_own, out + first * 2 * kLanes);
  }
}

template <class Read>
HWY_INLINE void split(const Fft::Pass& pass, int count, const Read& read, float* out) {
  if (pass.radix == 4) return split_all<4>(pass, count, read, out);
  if (pass.radix == 3) return split_all<3>(pass, count, read, out);
  if (pass.radix == 5) return split_all<5>(pass, count, read, out);
  if (pass.radix == 8) return split_all<8>(pass, count, read, out);
  split_all<0>(pass, count, read, out);
}

// The last pass, which has no twiddles.
template <int kRadix>
HWY_INLINE void finish(int vectors, float* work) {
  for (int first = 0; first < vectors; first += kRadix) {
    Values x[kRadix];
    HWY_UNROLL(8)
    for (int i = 0; i < kRadix; ++i) x[i] = load_parts(work, first + i);
    butterfly<kRadix>(x, kRadix, nullptr);
    HWY_UNROLL(8)
    for (int i = 0; i < kRadix; ++i) store_parts(x[i], work, first + i);
  }
}

// The passes from `pass` on, over `count` consecutive transforms in `work`.
inline void later_passes(const Fft& fft, size_t pass, int count, float* work) {
  if (pass == fft.passes.size()) return;
  const Fft::Pass& own = fft.passes[pass];
  const size_t floats = size_t(own.size) * 2 * kLanes;
  if (count > 1 && count * floats * sizeof(float) > kCachedFftBytes) {
    for (int i = 0; i < count; ++i) later_passes(fft, pass, 1, work + i * floats);
    return;
  }
  if (own.size == 4) return finish<4>(count * 4, work);
  if (own.size == 8) return finish<8>(count * 8, work);
  split(own, count, [work](int k) HWY_ATTR { return load_parts(work, k); }, work);
  later_passes(fft, pass + 1, count * own.radix, work);
}

// A thread's working memory, and the transforms that use it.
class Transformer {
 public:
  explicit Transformer(const Fft& fft)
      : fft_(fft), work_(hwy::AllocateAligned<float>(2 * size_t(fft.size))) {
    if (fft.lanes != kLanes || fft.size < kFftMultiple) {
      throw std::logic_error("the FFT is too short, or was made for another vector target");
    }
  }

  // A forward transform. read(n) gives inputs n to n + kLanes, and write(k, values) takes outputs k
  // to k + kLanes, in the order of load_values() or else, with kInOrder, one to a lane in order.
  // All are read before any is written. To swap the parts at both ends gives the inverse.
  template <bool kInOrder = false, class Read, class Write>
  HWY_INLINE void run(const Read& read, const Write& write) const {
    float* work = work_.get();
    split(fft_.passes[0], 1, [&](int vector) HWY_ATTR { return read(vector * kLanes); }, work);
    later_passes(fft_, 1, fft_.passes[0].radix, work);

    const int vectors = fft_.size / kLanes;
    const int* places = fft_.places.data();
    const float* twiddles = fft_.lane_twiddles.data();
    for (int first = 0; first < vectors; first += kLanes) {
      Floats re[kLanes], im[kLanes];
      HWY_UNROLL(8)
      for (int lane = 0; lane < kLanes; ++lane) {
        const int k = first + (kInOrder ? lane : value_in_lane(lane));
        const Values x = load_parts(work, places[k]) * load_parts(twiddles, k);
        re[lane] = x.re;
        im[lane] = x.im;
      }
      transpose(re);
      transpose(im);
      Values x[kLanes];
      HWY_UNROLL(8)
      for (int lane = 0; lane < kLanes; ++lane) x[value_in_lane(lane)] = {re[lane], im[lane]};
      butterfly<kLanes>(x, kLanes, nullptr);
      HWY_UNROLL(8)
      for (int i = 0; i < kLanes; ++i) write(first + i * vectors, x[i]);
    }
  }

 private:
  const Fft& fft_;
  hwy::AlignedFreeUniquePtr<float[]> work_;
};

}  // namespace widelane::dsp::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
