#include "sim/collectives/ring.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <gradrig/layout.hpp>

#include "sim/base/storage.hpp"
#include "sim/base/tiles.hpp"
#include "sim/collectives/calls.hpp"

namespace gradrig {
namespace {

/// The running totals of some consecutive elements.
template <typename T>
class RingChunk {
 public:
  RingChunk(Reduction reduction, std::int64_t first, std::int64_t end)
      : reduction_(reduction), first_(first), end_(end) {}

  void start(const Tensor& input, std::int64_t from, std::int64_t to) {
    merge(input, from, to, [](Real /*total*/, Real value) { return value; });
  }

  void add(const Tensor& input, std::int64_t from, std::int64_t to) {
    if (reduction_ == Reduction::sum) {
      return merge(input, from, to, std::plus{});
    }
    merge(input, from, to, [this](Real total, Real value) {
      const bool better = reduction_ == Reduction::max ? value > total : value < total;
      return better || std::isnan(value) ? value : total;
    });
  }

  void store(const Tensor& output) const {
    std::memcpy(output.slice(first_, end_ - first_).data(), totals_.data(),
                (end_ - first_) * sizeof(T));
  }

 private:
  using Real = Intermediate<T>;

  template <typename Combine>
  void merge(const Tensor& input, std::int64_t from, std::int64_t to, Combine combine) {
    const auto* bytes = static_cast<const std::byte*>(input.data());
    const std::int64_t end = std::min(to, end_);
    for (std::int64_t i = std::max(from, first_); i < end; ++i) {
      T value;
      std::memcpy(static_cast<void*>(&value), bytes + (i * sizeof(T)), sizeof(T));
      T& total = totals_[i - first_];
      total = static_cast<T>(combine(static_cast<Real>(total), static_cast<Real>(value)));
    }
  }

  Reduction reduction_;
  std::int64_t first_;
  std::int64_t end_;
  std::array<T, kTileSize> totals_;
};

}  // namespace

// Gloo gives every rank the same number of equal segments: at least two, of at most 1 MiB each.
std::int64_t ring_share(const Call& call, std::int64_t ranks) {
  const std::int64_t segments =
      std::max<std::int64_t>(2, divide_up(payload_bytes(call), ranks << 20U));
  return segments * divide_up(call.count, segments * ranks);
}

// Two sweeps down the ranks serve all shares: the first adds the ranks below a share's owner, and
// the second the rest. Following one share at a time would be quadratic in the ranks.
void reduce_round_ring(Reduction reduction, std::span<const Tensor> inputs, std::int64_t share,
                       std::int64_t first_owner, const Tensor& totals) {
  if (!totals.on_host() || !std::ranges::all_of(inputs, &Tensor::on_host)) {
    throw std::invalid_argument("its tensors are not in host memory");
  }
  const std::int64_t size = totals.size();
  const std::int64_t last = std::ssize(inputs) - 1;
  const auto start_of = [&](std::int64_t owner) { return (owner - first_owner) * share; };
  with_storage(totals.dtype(), [&]<typename T>(T /*storage*/) {
    for (std::int64_t first = 0; first < size; first += kTileSize) {
      RingChunk<T> chunk(reduction, first, std::min(first + kTileSize, size));
      for (std::int64_t rank = last - 1; rank >= 0; --rank) {
        chunk.start(inputs[rank], start_of(rank + 1), start_of(rank + 2));
        chunk.add(inputs[rank], start_of(rank + 2), size);
      }
      chunk.start(inputs[last], 0, start_of(1));
      for (std::int64_t rank = last; rank >= 0; --rank) {
        chunk.add(inputs[rank], rank == last ? start_of(1) : 0, start_of(rank + 1));
      }
      chunk.store(totals);
    }
  });
}

}  // namespace gradrig
