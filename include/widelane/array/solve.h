// The arithmetic of adaptive weights, for both the CPU and the GPU.
//
// Throughout, there are n elements, R = E[x x^H] is their covariance in row-major order, a is a
// steering vector, and a beam is y = w^H x.
#pragma once

#include "widelane/portable.h"

namespace widelane::array {

// In the order of BEAMFORMER's choices in settings/gnss.py.
enum Method : int { kMvdr, kApplebaum, kPowerInversion, kFirstElement };

// An element is a copy of the others if they predict all but this share of its power. Under a
// jammer 100 dB over the noise a real element still has 1e-10, and float64 rounds at about 1e-16.
constexpr double kDependent = 1e-11;

// The inner product a^H b.
template <class Value>
WIDELANE_SHARED Value dot(const Value* a, const Value* b, int n) {
  Value sum{0, 0};
  for (int i = 0; i < n; ++i) sum = sum + conj(a[i]) * b[i];
  return sum;
}

// y = matrix x
template <class Value>
WIDELANE_SHARED void multiply(const Value* matrix, const Value* x, int n, Value* y) {
  for (int i = 0; i < n; ++i) {
    Value sum{0, 0};
    for (int j = 0; j < n; ++j) sum = sum + matrix[i * n + j] * x[j];
    y[i] = sum;
  }
}

// Inverts R + load I by Gauss-Jordan sweeps, which a positive definite matrix needs no pivoting
// for. Dead and duplicated elements get a zero row and column, and so a zero weight.
WIDELANE_SHARED void invert(const Complex128* r, int n, double load, Complex128* inverse) {
  for (int i = 0; i < n * n; ++i) inverse[i] = r[i];
  for (int k = 0; k < n; ++k) inverse[k * n + k].re += load;
  for (int k = 0; k < n; ++k) {
    Complex128* pivot_row = inverse + k * n;
    // The pivot is the part of this element's power that the ones before it cannot predict.
    const double pivot = pivot_row[k].re, element_power = r[k * n + k].re;
    const bool is_live = element_power > 0 && pivot > kDependent * element_power;
    if (!is_live) {
      for (int j = 0; j < n; ++j) pivot_row[j] = inverse[j * n + k] = {0, 0};
      continue;
    }
    pivot_row[k] = {1, 0};
    const double scale = 1 / pivot;
    for (int j = 0; j < n; ++j) pivot_row[j] = pivot_row[j] * scale;
    for (int i = 0; i < n; ++i) {
      if (i == k) continue;
      const Complex128 factor = inverse[i * n + k];
      inverse[i * n + k] = {0, 0};
      for (int j = 0; j < n; ++j) inverse[i * n + j] = inverse[i * n + j] - factor * pivot_row[j];
    }
  }
}

// The first element that invert() kept.
template <class Value>
WIDELANE_SHARED int first_live(const Value* inverse, int n) {
  for (int i = 0; i < n; ++i) {
    if (inverse[i * n + i].re > 0) return i;
  }
  return 0;
}

// Power inversion: the weights of least output power for a fixed weight on the first live element.
// They are that element's column of R^-1.
template <class Value>
WIDELANE_SHARED void invert_power(const Value* inverse, int n, Value* w) {
  const int reference = first_live(inverse, n);
  for (int i = 0; i < n; ++i) w[i] = inverse[i * n + reference];
}

// One step of Applebaum's iteration, w += gamma (mu a - R w). gamma = 1 / trace R is below the
// 2 / lambda_max that diverges, whatever a jammer does. This mu makes R^-1 a the fixed point at
// every scale of w.
WIDELANE_SHARED void applebaum_step(const Complex128* r, const Complex128* a, int n,
                                    Complex128* w) {
  Complex128 rw[kMaxElements];
  multiply(r, w, n, rw);
  double trace = 0;
  for (int i = 0; i < n; ++i) trace += r[i * n + i].re;
  const Complex128 response = dot(w, a, n);
  const bool can_step = power(response) > 0 && trace > 0;
  if (!can_step) {  // The input is silent or the beam is blind, so start again from `a`.
    for (int i = 0; i < n; ++i) w[i] = a[i];
    return;
  }
  const Complex128 mu = conj(response) * (dot(w, rw, n).re / power(response));
  for (int i = 0; i < n; ++i) w[i] = w[i] + (a[i] * mu - rw[i]) * (1 / trace);
}

}  // namespace widelane::array
