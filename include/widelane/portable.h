// What g++ and NVRTC both need to compile the shared arithmetic. NVRTC has no standard library.
#pragma once

// WIDELANE_SHARED marks a function that both back ends compile, and WIDELANE_UNROLL a short loop.
#ifdef __CUDACC__
#define WIDELANE_SHARED __device__ __forceinline__
#define WIDELANE_UNROLL _Pragma("unroll")
#else
#include <math.h>
#define WIDELANE_SHARED inline
#define WIDELANE_UNROLL _Pragma("GCC unroll 16")
#endif

namespace widelane {

using Int64 = long long;

constexpr double kPi = 3.14159265358979323846;
constexpr float kRadiansPerCycle = 2 * kPi;
// Of an antenna array. It sizes arrays on the stack, and is that of the largest array tested.
constexpr int kMaxElements = 24;
// An int16 sample of this size is read as a float of one.
constexpr float kSc16FullScale = 32768;
// Float samples of this size or more, and NaNs, count as damaged and are read as zero. No
// radio makes them, and the power of a smaller one can be summed without overflowing a float.
constexpr float kLargestSample = 1e12f;

// It has the layout of std::complex, and so of NumPy's complex64 and complex128.
template <class T>
struct Complex {
  T re, im;
};
using Complex64 = Complex<float>;
using Complex128 = Complex<double>;

WIDELANE_SHARED Complex128 widen(Complex64 a) { return {a.re, a.im}; }
WIDELANE_SHARED Complex64 narrow(Complex128 a) { return {float(a.re), float(a.im)}; }
template <class T>
WIDELANE_SHARED Complex<T> conj(Complex<T> a) {
  return {a.re, -a.im};
}
template <class T>
WIDELANE_SHARED T power(Complex<T> a) {
  return a.re * a.re + a.im * a.im;
}
template <class T>
WIDELANE_SHARED Complex<T> operator+(Complex<T> a, Complex<T> b) {
  return {a.re + b.re, a.im + b.im};
}
template <class T>
WIDELANE_SHARED Complex<T> operator-(Complex<T> a, Complex<T> b) {
  return {a.re - b.re, a.im - b.im};
}
template <class T>
WIDELANE_SHARED Complex<T> operator*(Complex<T> a, Complex<T> b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}
WIDELANE_SHARED Complex64 operator*(Complex64 a, float b) { return {a.re * b, a.im * b}; }
WIDELANE_SHARED Complex128 operator*(Complex128 a, double b) { return {a.re * b, a.im * b}; }

// Unlike fmin and fmax these need no library call.
WIDELANE_SHARED double lesser(double a, double b) { return a < b ? a : b; }
WIDELANE_SHARED double greater(double a, double b) { return a > b ? a : b; }
WIDELANE_SHARED double clamp(double x, double low, double high) {
  return lesser(greater(x, low), high);
}
WIDELANE_SHARED float lesserf(float a, float b) { return a < b ? a : b; }
WIDELANE_SHARED float greaterf(float a, float b) { return a > b ? a : b; }
WIDELANE_SHARED float clampf(float x, float low, float high) {
  return lesserf(greaterf(x, low), high);
}

}  // namespace widelane
