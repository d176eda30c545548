#pragma once

#include <algorithm>
#include <atomic>
#include <system_error>
#include <thread>
#include <vector>

namespace widelane {

// Calls body(item, thread) for every item. Items start in order, so one may wait for an earlier.
template <class Body>
void parallel_for(int items, int threads, const Body& body) {
  std::atomic<int> next{0};
  const auto work = [&](int thread) {
    for (int item; (item = next.fetch_add(1)) < items;) body(item, thread);
  };
  std::vector<std::thread> helpers;
  try {
    for (int thread = 1; thread < std::min(threads, items); ++thread) {
      helpers.emplace_back(work, thread);
    }
  } catch (const std::system_error&) {
    // The threads that did start take all the items.
  }
  work(0);
  for (auto& helper : helpers) helper.join();
}

// Lets the items of a parallel_for through one place in order.
struct alignas(64) Turn {
  std::atomic<int> passed{0};
  void await(int item) const {
    for (int spins = 0; passed.load(std::memory_order_acquire) != item; ++spins) {
      if (spins > 4000) std::this_thread::yield();
    }
  }
  void pass(int item) { passed.store(item + 1, std::memory_order_release); }
};

}  // namespace widelane
