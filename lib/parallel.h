// Threads for the CPU kernels.
#pragma once

#include <algorithm>
#include <atomic>
#include <functional>
#include <system_error>
#include <thread>
#include <vector>

namespace widelane {

// Calls body(item, thread) for every item, on up to `threads` threads of which the caller's is
// number 0. Items start in order, so one may wait for an earlier one. The caller's thread calls
// `meanwhile` before it joins in; that must not throw.
template <class Body>
void parallel_for(int items, int threads, const Body& body,
                  const std::function<void()>& meanwhile = {}) {
  std::atomic<int> next{0};
  const auto work = [&](int thread) {
    for (int item = next.fetch_add(1); item < items; item = next.fetch_add(1)) body(item, thread);
  };
  std::vector<std::thread> helpers;
  try {
    for (int thread = 1; thread < std::min(threads, items); ++thread) {
      helpers.emplace_back(work, thread);
    }
  } catch (const std::system_error&) {
    // The threads that did start take all the items.
  }
  if (meanwhile) meanwhile();
  work(0);
  for (auto& helper : helpers) helper.join();
}

// Lets the items of a parallel_for through one place in order: each calls await() before it and
// pass() after it. Each Turn has a cache line to itself, so that threads at others do not slow it.
struct alignas(64) Turn {
  // A few microseconds. A longer wait suggests that the earlier item's thread is not running.
  static constexpr int kSpinsBeforeYielding = 4000;

  std::atomic<int> passed{0};

  void await(int item) const {
    for (int spins = 0; passed.load(std::memory_order_acquire) != item; ++spins) {
      if (spins > kSpinsBeforeYielding) std::this_thread::yield();
    }
  }
  void pass(int item) { passed.store(item + 1, std::memory_order_release); }
};

}  // namespace widelane
