#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <functional>
#include <gradrig/random.hpp>
#include <vector>

namespace gradrig::reference {

using Indices = std::vector<std::uint32_t>;

/// Without its sign, a float's bits order as its magnitude does.
inline std::uint32_t magnitude_key(float value) {
  return std::bit_cast<std::uint32_t>(value) & 0x7FFF'FFFFU;
}

/// The indices below `size` whose key is at least `least`, ascending.
template <typename KeyOf, typename Key>
Indices indices_reaching(std::int64_t size, const KeyOf& key_of, Key least) {
  Indices found;
  // Test each short run as a whole, since that vectorises and most runs have no match.
  constexpr std::int64_t kRun = 16;
  for (std::int64_t first = 0; first < size; first += kRun) {
    unsigned reaching = 0;
    if (first + kRun <= size) {
#pragma omp simd reduction(| : reaching)
      for (unsigned i = 0; i < kRun; ++i) {
        reaching |= (key_of(first + i) >= least ? 1U : 0U) << i;
      }
    } else {
      for (unsigned i = 0; i < size - first; ++i) {
        reaching |= (key_of(first + i) >= least ? 1U : 0U) << i;
      }
    }
    for (; reaching != 0; reaching &= reaching - 1) {
      found.push_back(static_cast<std::uint32_t>(first + std::countr_zero(reaching)));
    }
  }
  return found;
}

/// The `rank`-th largest key among those at `indices`, counting from 1.
template <typename KeyOf>
auto key_of_rank(const Indices& indices, const KeyOf& key_of, std::int64_t rank) {
  std::vector<decltype(key_of(0))> keys(indices.size());
  std::ranges::transform(indices, keys.begin(), key_of);
  std::nth_element(keys.begin(), keys.begin() + rank - 1, keys.end(), std::greater{});
  return keys[rank - 1];
}

/// Keeps the `k` indices with the largest keys, in their order. The earlier one wins a tie.
template <typename KeyOf>
void keep_largest(Indices& indices, const KeyOf& key_of, std::int64_t k) {
  if (k == 0 || k >= std::ssize(indices)) {
    indices.resize(std::min(k, std::ssize(indices)));
    return;
  }
  const auto last = key_of_rank(indices, key_of, k);
  std::int64_t ties = k - std::ranges::count_if(indices, [&](auto i) { return key_of(i) > last; });
  std::erase_if(indices,
                [&](auto i) { return key_of(i) < last || (key_of(i) == last && ties-- <= 0); });
}

/// Like keep_largest(), among all indices below `size`. In a long vector, a sample first rules out
/// most of them, which does not change the result.
template <typename KeyOf>
Indices largest(std::int64_t size, const KeyOf& key_of, std::int64_t k) {
  using Key = decltype(key_of(0));
  constexpr std::int64_t kSample = 1 << 14;
  const double expected = kSample * static_cast<double>(k) / static_cast<double>(size);
  const auto safe_rank = static_cast<std::int64_t>(expected + (4 * std::sqrt(expected)) + 4);
  Indices kept;
  if (size > 4 * kSample && safe_rank < kSample) {
    Indices sample(kSample);
    for (std::int64_t i = 0; i < kSample; ++i) {
      sample[i] = static_cast<std::uint32_t>(mix(i) % size);
    }
    kept = indices_reaching(size, key_of, key_of_rank(sample, key_of, safe_rank));
  }
  if (std::ssize(kept) < k) {
    kept = indices_reaching(size, key_of, Key{0});
  }
  keep_largest(kept, key_of, k);
  return kept;
}

}  // namespace gradrig::reference
