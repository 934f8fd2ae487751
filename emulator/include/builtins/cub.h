// CUB's collectives of a block and of a warp. Like CUB's own, they end with no barrier, so reusing
// their storage without one is a race.
#pragma once

#include <builtins/groups.h>
#include <builtins/libcudacxx.h>

#include <concepts>
#include <limits>

#define CUB_VERSION 300001  // NOLINT(modernize-macro-to-enum): programs test it with #if

// NOLINTBEGIN(readability-identifier-naming, performance-enum-size, modernize-avoid-c-arrays,
// cppcoreguidelines-avoid-c-arrays): as in CUB
namespace gradrig::builtins {

template <typename T, int Count>
struct Slots {
  /// Exempts the storage from the shared memory limit, since CUB's own is smaller.
  using IsCubStorage = void;

  T& operator[](int index) { return reinterpret_cast<T*>(bytes)[index]; }
  alignas(T) unsigned char bytes[Count * sizeof(T)];
};

/// Uses its own storage unless the caller provides some.
template <typename Storage>
class Collective {
 public:
  using TempStorage = Storage;

  Collective() : slots(own_storage()) {}
  explicit Collective(Storage& storage) : slots(storage) {}

 protected:
  Storage& slots;
  const int rank = static_cast<int>(cooperative_groups::thread_block::thread_rank());

 private:
  static Storage& own_storage() {
    __shared__ Storage temp_storage;
    return temp_storage;
  }
};

/// How a tile's items are dealt to the threads on their way to or from global memory.
enum class Exchange : std::uint8_t { none, striped, by_block, by_warp };

template <typename T, int Threads, int Items, Exchange How>
class Tile : public Collective<Slots<T, How >= Exchange::by_block ? Threads * Items : 1>> {
 public:
  using Tile::Collective::Collective;

 protected:
  [[nodiscard]] int own_index(int item) const {
    return How == Exchange::striped ? (item * Threads) + this->rank : (this->rank * Items) + item;
  }
  [[nodiscard]] int index_in_memory(int item) const {
    const int width = How == Exchange::by_warp ? min(Threads, warpSize) : Threads;
    return How < Exchange::by_block
               ? own_index(item)
               : (this->rank / width * width * Items) + (item * width) + (this->rank % width);
  }

  void exchange(T (&items)[Items], bool is_load) {
    for (int i = 0; How >= Exchange::by_block && i < Items; ++i) {
      this->slots[is_load ? index_in_memory(i) : own_index(i)] = items[i];
    }
    if constexpr (How >= Exchange::by_block) {
      How == Exchange::by_warp ? __syncwarp() : __syncthreads();
    }
    for (int i = 0; How >= Exchange::by_block && i < Items; ++i) {
      items[i] = this->slots[is_load ? own_index(i) : index_in_memory(i)];
    }
  }
};

constexpr Exchange exchange_of(int algorithm) {
  constexpr std::array kAll{Exchange::none,     Exchange::striped, Exchange::none,
                            Exchange::by_block, Exchange::by_warp, Exchange::by_block};
  return kAll[algorithm];
}

/// A number that sorts as these bits of the key do in a radix sort.
template <typename Key>
std::uint64_t digits_of(Key key, int begin, int end) {
  constexpr std::uint64_t kSign = std::is_unsigned_v<Key> ? 0 : 1ULL << ((8 * sizeof(Key)) - 1);
  const std::uint64_t bits = key == Key(0) ? 0 : to_bits(key);
  const bool is_negative_float = !std::is_integral_v<Key> && (bits & kSign) != 0;
  return begin == end
             ? 0
             : (is_negative_float ? ~bits : bits ^ kSign) << (64 - end) >> (64 - end + begin);
}

}  // namespace gradrig::builtins

namespace gradrig::emulator::cub {

enum BlockLoadAlgorithm {
  BLOCK_LOAD_DIRECT,
  BLOCK_LOAD_STRIPED,
  BLOCK_LOAD_VECTORIZE,
  BLOCK_LOAD_TRANSPOSE,
  BLOCK_LOAD_WARP_TRANSPOSE,
  BLOCK_LOAD_WARP_TRANSPOSE_TIMESLICED
};
enum BlockStoreAlgorithm {
  BLOCK_STORE_DIRECT,
  BLOCK_STORE_STRIPED,
  BLOCK_STORE_VECTORIZE,
  BLOCK_STORE_TRANSPOSE,
  BLOCK_STORE_WARP_TRANSPOSE,
  BLOCK_STORE_WARP_TRANSPOSE_TIMESLICED
};
enum BlockReduceAlgorithm {
  BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY,
  BLOCK_REDUCE_RAKING,
  BLOCK_REDUCE_WARP_REDUCTIONS
};
enum BlockScanAlgorithm { BLOCK_SCAN_RAKING, BLOCK_SCAN_RAKING_MEMOIZE, BLOCK_SCAN_WARP_SCANS };

struct NullType {};

struct Sum {
  auto operator()(const auto& a, const auto& b) const { return a + b; }
};
struct Max {
  auto operator()(const auto& a, const auto& b) const { return a < b ? b : a; }
};
struct Min {
  auto operator()(const auto& a, const auto& b) const { return b < a ? b : a; }
};

template <typename Key, typename Value>
struct KeyValuePair {
  Key key;
  Value value;
};
struct ArgMax {
  auto operator()(const auto& a, const auto& b) const {
    return b.value > a.value || (b.value == a.value && b.key < a.key) ? b : a;
  }
};
struct ArgMin {
  auto operator()(const auto& a, const auto& b) const {
    return b.value < a.value || (b.value == a.value && b.key < a.key) ? b : a;
  }
};

template <typename T, int X, int Items, BlockLoadAlgorithm Algorithm = BLOCK_LOAD_DIRECT, int Y = 1,
          int Z = 1>
struct BlockLoad : builtins::Tile<T, X * Y * Z, Items, builtins::exchange_of(Algorithm)> {
  using BlockLoad::Tile::Tile;

  void Load(auto from, T (&items)[Items], int valid = X * Y * Z * Items) {
    for (int i = 0; i < Items && this->index_in_memory(i) < valid; ++i) {
      items[i] = from[this->index_in_memory(i)];
    }
    this->exchange(items, true);
  }

  void Load(auto from, T (&items)[Items], int valid, auto otherwise) {
    std::ranges::fill(items, T(otherwise));
    Load(from, items, valid);
  }
};

template <typename T, int X, int Items, BlockStoreAlgorithm Algorithm = BLOCK_STORE_DIRECT,
          int Y = 1, int Z = 1>
struct BlockStore : builtins::Tile<T, X * Y * Z, Items, builtins::exchange_of(Algorithm)> {
  using BlockStore::Tile::Tile;

  void Store(auto to, T (&items)[Items], int valid = X * Y * Z * Items) {
    this->exchange(items, false);
    for (int i = 0; i < Items && this->index_in_memory(i) < valid; ++i) {
      to[this->index_in_memory(i)] = items[i];
    }
  }
};

/// Only thread 0 gets the result.
template <typename T, int X, BlockReduceAlgorithm = BLOCK_REDUCE_WARP_REDUCTIONS, int Y = 1,
          int Z = 1>
struct BlockReduce : builtins::Collective<builtins::Slots<T, X * Y * Z>> {
  using BlockReduce::Collective::Collective;

  T Reduce(T value, auto operation, int valid = X * Y * Z) {
    this->slots[this->rank] = value;
    __syncthreads();
    valid = this->rank == 0 ? min(valid, X * Y * Z) : 0;
    for (int step = 1; step < valid; step *= 2) {
      for (int i = 0; i + step < valid; i += 2 * step) {
        this->slots[i] = operation(this->slots[i], this->slots[i + step]);
      }
    }
    return this->rank == 0
               ? this->slots[0]
               : builtins::undefined(value, "BlockReduce gives its result only to thread 0");
  }

  template <int Items>
  T Reduce(T (&items)[Items], auto operation) {
    T own = items[0];
    for (int i = 1; i < Items; ++i) {
      own = operation(own, items[i]);
    }
    return Reduce(own, operation);
  }

  T Sum(auto&& values, auto... valid) { return Reduce(values, cub::Sum(), valid...); }
};

/// An optional last argument receives the total, or is a callback that turns it into a prefix.
template <typename T, int X, BlockScanAlgorithm = BLOCK_SCAN_RAKING, int Y = 1, int Z = 1>
struct BlockScan : builtins::Collective<builtins::Slots<T, (X * Y * Z) + 1>> {
  using BlockScan::Collective::Collective;

  void InclusiveScan(const auto& in, auto& out, auto operation, auto&... last) {
    scan<true>(in, out, nullptr, operation, last...);
  }
  void ExclusiveScan(const auto& in, auto& out, std::invocable<T, T> auto operation, auto& prefix) {
    scan<false>(in, out, nullptr, operation, prefix);
  }
  void ExclusiveScan(const auto& in, auto& out, T first, std::invocable<T, T> auto operation,
                     auto&... last) {
    scan<false>(in, out, &first, operation, last...);
  }
  void InclusiveSum(const auto& in, auto& out, auto&... last) {
    InclusiveScan(in, out, Sum(), last...);
  }
  void ExclusiveSum(const auto& in, auto& out, auto&... last) {
    ExclusiveScan(in, out, T{}, Sum(), last...);
  }

 private:
  static constexpr int kThreads = X * Y * Z;

  template <bool Inclusive, typename Out, typename... Last>
  void scan(const auto& in, Out& out, const T* first, auto operation, Last&... last) {
    constexpr int kItems = std::is_array_v<Out> ? std::extent_v<Out> : 1;
    constexpr bool kHasCallback = (!std::is_same_v<Last, T> || ...);
    std::array<T, kItems> sums;
    for (int i = 0; i < kItems; ++i) {
      sums[i] = i == 0 ? T(item(in, i)) : T(operation(sums[i - 1], item(in, i)));
    }
    auto& totals = this->slots;
    totals[this->rank] = sums.back();
    __syncthreads();
    for (int i = 1; this->rank == 0 && i < kThreads; ++i) {
      totals[i] = operation(totals[i - 1], totals[i]);
    }
    __syncthreads();
    if constexpr (kHasCallback) {
      if (this->rank < warpSize) {
        const T prefix = (last(totals[kThreads - 1]), ...);
        this->rank == 0 ? void(totals[kThreads] = prefix) : void();
      }
      __syncthreads();
      first = &totals[kThreads];
    } else {
      ((last = totals[kThreads - 1]), ...);
    }
    const auto after = [&](const T* earlier, T value) {
      return earlier == nullptr ? value : T(operation(*earlier, value));
    };
    const T prefix = this->rank == 0 ? T() : after(first, totals[this->rank - 1]);
    const T* before = this->rank == 0 ? first : &prefix;
    for (int i = 0; i < kItems; ++i) {
      item(out, i) = Inclusive || i > 0 ? after(before, sums[Inclusive ? i : i - 1]) : *before;
    }
  }

  template <typename Items>
  static auto& item(Items& items, int index) {
    if constexpr (std::is_array_v<Items>) {
      return items[index];
    } else {
      return items;
    }
  }
};

template <typename T, int Lanes = warpSize>
struct WarpScan {
  struct TempStorage {};
  explicit WarpScan(TempStorage&) {}

  void InclusiveScan(T in, T& out, auto operation, auto&... total) {
    out = inclusive_scan(lanes, in, operation);
    ((total = lanes.shfl(out, Lanes - 1)), ...);
  }
  void ExclusiveScan(T in, T& out, T first, auto operation, auto&... total) {
    InclusiveScan(in, out, operation, total...);
    const T earlier = lanes.shfl_up(out, 1);
    out = lanes.thread_rank() == 0 ? first : T(operation(first, earlier));
  }
  void InclusiveSum(T in, T& out, auto&... total) { InclusiveScan(in, out, Sum(), total...); }
  void ExclusiveSum(T in, T& out, auto&... total) { ExclusiveScan(in, out, T{}, Sum(), total...); }

  cooperative_groups::thread_block_tile<Lanes> lanes{0, Lanes};
};

/// Only the first lane gets the result.
template <typename T, int Lanes = warpSize>
struct WarpReduce : WarpScan<T, Lanes> {
  using WarpScan<T, Lanes>::WarpScan;

  T Reduce(T value, auto operation, int valid = Lanes) {
    const T total =
        this->lanes.shfl(inclusive_scan(this->lanes, value, operation), min(valid, Lanes) - 1);
    return this->lanes.thread_rank() == 0
               ? total
               : builtins::undefined(value, "WarpReduce gives its result only to the first lane");
  }
  T Sum(T value, int valid = Lanes) { return Reduce(value, cub::Sum(), valid); }
};

/// After the keys may come the values, and then the range of bits to sort by.
template <typename Key, int X, int Items, typename Value = NullType, auto...>
struct BlockRadixSort : builtins::Collective<builtins::Slots<KeyValuePair<Key, Value>, X * Items>> {
  using BlockRadixSort::Collective::Collective;

  void Sort(auto&&... arguments) { sort(false, false, arguments...); }
  void SortDescending(auto&&... arguments) { sort(true, false, arguments...); }
  void SortBlockedToStriped(auto&&... arguments) { sort(false, true, arguments...); }
  void SortDescendingBlockedToStriped(auto&&... arguments) { sort(true, true, arguments...); }

 private:
  static constexpr int kBits = 8 * sizeof(Key);

  void sort(bool descending, bool striped, Key (&keys)[Items], int begin = 0, int end = kBits) {
    Value none[Items] = {};
    sort(descending, striped, keys, none, begin, end);
  }

  void sort(bool descending, bool striped, Key (&keys)[Items], Value (&values)[Items],
            int begin = 0, int end = kBits) {
    auto& all = this->slots;
    const auto is_less = [&](int a, int b) {
      return builtins::digits_of(all[a].key, begin, end) <
             builtins::digits_of(all[b].key, begin, end);
    };
    for (int i = 0; i < Items; ++i) {
      all[(this->rank * Items) + i] = {keys[i], values[i]};
    }
    __syncthreads();
    for (int sorted = 1; this->rank == 0 && sorted < X * Items; ++sorted) {
      for (int i = sorted; i > 0 && (descending ? is_less(i - 1, i) : is_less(i, i - 1)); --i) {
        std::swap(all[i - 1], all[i]);
      }
    }
    __syncthreads();
    for (int i = 0; i < Items; ++i) {
      const auto& pair = all[striped ? (i * X) + this->rank : (this->rank * Items) + i];
      keys[i] = pair.key;
      values[i] = pair.value;
    }
  }
};

}  // namespace gradrig::emulator::cub
// NOLINTEND(readability-identifier-naming, performance-enum-size, modernize-avoid-c-arrays,
// cppcoreguidelines-avoid-c-arrays)
