// Cooperative groups: grids, blocks, and tiles.
#pragma once

#include <cuda_runtime.h>

#include <array>

namespace gradrig::builtins {

inline unsigned tile_mask(unsigned size) {
  if (size > warpSize) {
    unsupported("a tile of more than a warp");
  }
  return (~0U >> (warpSize - size)) << (lane() & -size);
}

}  // namespace gradrig::builtins

// NOLINTBEGIN(readability-identifier-naming, readability-convert-member-functions-to-static,
// google-explicit-constructor): as in CUDA
namespace gradrig::emulator::cooperative_groups {

struct thread_block {
  static void sync(std::source_location site = std::source_location::current()) {
    __syncthreads(site);
  }
  static unsigned thread_rank() {
    return threadIdx.x + (blockDim.x * (threadIdx.y + (blockDim.y * threadIdx.z)));
  }
  static unsigned size() { return blockDim.x * blockDim.y * blockDim.z; }
  static unsigned num_threads() { return size(); }
  static dim3 group_index() { return blockIdx; }
  static dim3 thread_index() { return threadIdx; }
  static dim3 group_dim() { return blockDim; }
  static dim3 dim_threads() { return blockDim; }
};

struct grid_group {
  static void sync(std::source_location site = std::source_location::current()) {
    builtins::grid_barrier(site);
  }
  static dim3 group_dim() { return gridDim; }
  static dim3 dim_blocks() { return gridDim; }
  static dim3 block_index() { return blockIdx; }
  static unsigned long long block_rank() {
    return blockIdx.x + (1ULL * gridDim.x * (blockIdx.y + (gridDim.y * blockIdx.z)));
  }
  static unsigned long long num_blocks() { return 1ULL * gridDim.x * gridDim.y * gridDim.z; }
  static unsigned long long thread_rank() {
    return (block_rank() * thread_block::size()) + thread_block::thread_rank();
  }
  static unsigned long long size() { return num_blocks() * thread_block::size(); }
  static unsigned long long num_threads() { return size(); }
};

/// Some lanes of a warp.
class coalesced_group {
 public:
  explicit coalesced_group(unsigned mask) : mask_(mask) {}

  void sync() const { __syncwarp(mask_); }
  [[nodiscard]] unsigned thread_rank() const {
    return __popc(mask_ & ((1U << builtins::lane()) - 1));
  }
  [[nodiscard]] unsigned size() const { return __popc(mask_); }
  [[nodiscard]] unsigned num_threads() const { return size(); }
  [[nodiscard]] int any(int predicate) const { return __any_sync(mask_, predicate); }
  [[nodiscard]] int all(int predicate) const { return __all_sync(mask_, predicate); }

  [[nodiscard]] unsigned ballot(int predicate) const {
    return by_rank(__ballot_sync(mask_, predicate));
  }
  template <typename T>
  [[nodiscard]] unsigned match_any(T value) const {
    return by_rank(__match_any_sync(mask_, value));
  }
  /// The lanes with the same label.
  template <typename T>
  [[nodiscard]] coalesced_group partition(T label) const {
    return coalesced_group(__match_any_sync(mask_, label));
  }

  /// Unlike the intrinsic, this accepts any small struct.
  template <typename T>
  [[nodiscard]] T shfl(T value, unsigned rank) const {
    std::array<std::uint64_t, (sizeof(T) + 7) / 8> words{};
    std::memcpy(words.data(), &value, sizeof(T));
    for (std::uint64_t& word : words) {
      word = builtins::shuffle(mask_, word, lane_of(rank % size()));
    }
    std::memcpy(static_cast<void*>(&value), words.data(), sizeof(T));
    return value;
  }
  template <typename T>
  [[nodiscard]] T shfl_down(T value, unsigned delta) const {
    return shfl(value, own_unless_inside(thread_rank() + delta));
  }
  template <typename T>
  [[nodiscard]] T shfl_up(T value, unsigned delta) const {
    return shfl(value, own_unless_inside(thread_rank() - delta));
  }
  template <typename T>
  [[nodiscard]] T shfl_xor(T value, unsigned bits) const {
    return shfl(value, own_unless_inside(thread_rank() ^ bits));
  }

 private:
  [[nodiscard]] unsigned by_rank(unsigned lanes) const {
    unsigned ranks = 0;
    for (unsigned rank = 0; rank < size(); ++rank) {
      ranks |= ((lanes >> lane_of(rank)) & 1U) << rank;
    }
    return ranks;
  }
  [[nodiscard]] unsigned own_unless_inside(unsigned rank) const {
    return rank < size() ? rank : thread_rank();
  }
  [[nodiscard]] int lane_of(unsigned rank) const {
    unsigned left = mask_;
    for (; rank > 0; --rank) {
      left &= left - 1;
    }
    return std::countr_zero(left);
  }

  unsigned mask_;
};

template <unsigned Size, typename Parent = void>
class thread_block_tile : public coalesced_group {
  static_assert(std::has_single_bit(Size));

 public:
  thread_block_tile(unsigned rank_in_parent, unsigned parent_size)
      : coalesced_group(builtins::tile_mask(Size)),
        index_(rank_in_parent / Size),
        count_((parent_size + Size - 1) / Size) {}
  template <typename Other>
  thread_block_tile(const thread_block_tile<Size, Other>& other)
      : thread_block_tile(other.meta_group_rank() * Size, other.meta_group_size() * Size) {}

  static constexpr unsigned size() { return Size; }
  static constexpr unsigned num_threads() { return Size; }
  [[nodiscard]] unsigned meta_group_rank() const { return index_; }
  [[nodiscard]] unsigned meta_group_size() const { return count_; }

 private:
  unsigned index_;
  unsigned count_;
};

/// A block, or some lanes of a warp.
class thread_group {
 public:
  thread_group(thread_block) {}
  thread_group(const coalesced_group& lanes) : is_block_(false), lanes_(lanes) {}

  void sync(std::source_location site = std::source_location::current()) const {
    is_block_ ? __syncthreads(site) : lanes_.sync();
  }
  [[nodiscard]] unsigned thread_rank() const {
    return is_block_ ? thread_block::thread_rank() : lanes_.thread_rank();
  }
  [[nodiscard]] unsigned size() const { return is_block_ ? thread_block::size() : lanes_.size(); }
  [[nodiscard]] unsigned num_threads() const { return size(); }

 private:
  bool is_block_ = true;
  coalesced_group lanes_{0};
};

inline coalesced_group tiled_partition(const thread_group& /*parent*/, unsigned size) {
  return coalesced_group(builtins::tile_mask(size));
}
template <typename Label>
coalesced_group labeled_partition(const coalesced_group& parent, Label label) {
  return parent.partition(label);
}
inline coalesced_group binary_partition(const coalesced_group& parent, bool predicate) {
  return parent.partition(predicate);
}

template <unsigned MostThreads = 1024>
struct block_tile_memory {};

template <unsigned MostThreads>
thread_block this_thread_block(block_tile_memory<MostThreads>& /*memory*/) {
  return {};
}

inline thread_block this_thread_block() { return {}; }
inline grid_group this_grid() { return {}; }
inline coalesced_group coalesced_threads() { return coalesced_group(__activemask()); }

template <unsigned Size, typename Parent>
thread_block_tile<Size, Parent> tiled_partition(const Parent& parent) {
  return {parent.thread_rank(), parent.size()};
}

inline void sync(const thread_group& group,
                 std::source_location site = std::source_location::current()) {
  group.sync(site);
}

inline void sync(const grid_group& /*grid*/,
                 std::source_location site = std::source_location::current()) {
  grid_group::sync(site);
}

inline thread_block_tile<1> this_thread() {
  return {thread_block::thread_rank(), thread_block::size()};
}

#define GRADRIG_OPERATION(name, expression)             \
  template <typename T>                                 \
  struct name {                                         \
    T operator()(T a, T b) const { return expression; } \
  };
GRADRIG_OPERATION(plus, a + b)
GRADRIG_OPERATION(less, b < a ? b : a)
GRADRIG_OPERATION(greater, a < b ? b : a)
GRADRIG_OPERATION(bit_and, (a & b))
GRADRIG_OPERATION(bit_or, a | b)
GRADRIG_OPERATION(bit_xor, a ^ b)
#undef GRADRIG_OPERATION

template <typename T, typename Operation = plus<T>>
T inclusive_scan(const coalesced_group& group, T value, Operation operation = {}) {
  for (unsigned delta = 1; delta < group.size(); delta *= 2) {
    const T earlier = group.shfl_up(value, delta);
    value = group.thread_rank() >= delta ? T(operation(earlier, value)) : value;
  }
  return value;
}

template <typename T, typename Operation = plus<T>>
T exclusive_scan(const coalesced_group& group, T value, Operation operation = {}) {
  const T earlier = group.shfl_up(inclusive_scan(group, value, operation), 1);
  return group.thread_rank() == 0 ? T{} : earlier;
}

template <typename T, typename Operation>
T reduce(const coalesced_group& group, T value, Operation operation) {
  return group.shfl(inclusive_scan(group, value, operation), group.size() - 1);
}

template <typename Function, typename... Arguments>
void invoke_one(const thread_group& group, Function&& function, Arguments&&... arguments) {
  if (group.thread_rank() == 0) {
    function(arguments...);
  }
}

template <typename Function, typename... Arguments>
auto invoke_one_broadcast(const coalesced_group& group, Function&& function,
                          Arguments&&... arguments) {
  using Result = decltype(function(arguments...));
  return group.shfl(group.thread_rank() == 0 ? function(arguments...) : Result{}, 0);
}

}  // namespace gradrig::emulator::cooperative_groups
// NOLINTEND(readability-identifier-naming, readability-convert-member-functions-to-static,
// google-explicit-constructor)
