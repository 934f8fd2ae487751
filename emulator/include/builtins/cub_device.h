// CUB's device-wide algorithms. Each is a kernel of one thread, so its accesses are checked too.
#pragma once

#include <builtins/cub.h>

#include <iterator>

// NOLINTBEGIN(readability-identifier-naming): as in CUB

// A finding must name the caller's line.
#define GRADRIG_ALGORITHM __attribute__((always_inline)) static cudaError_t

namespace gradrig::builtins {

/// Reports an invalid call, unless the rule holds.
GRADRIG_EMULATOR_API cudaError_t require_of_call(bool holds, const char* otherwise);

template <typename Iterator>
using ValueOf = std::remove_cvref_t<decltype(std::declval<Iterator>()[0])>;

/// With null storage, only reports the size needed. `body` gets `scratch_bytes` of the storage.
template <typename Body>
__attribute__((always_inline)) inline cudaError_t run_algorithm(void* storage, std::size_t& bytes,
                                                                std::size_t scratch_bytes,
                                                                cudaStream_t stream, Body body) {
  constexpr std::size_t kAlignment = 256;
  static constexpr Kernel kKernel{"CUB", nullptr, 1};
  const std::size_t needed = scratch_bytes + kAlignment;
  if (storage == nullptr) {
    bytes = needed;
    return cudaSuccess;
  }
  if (require_of_call(bytes >= needed, "CUB is given less temporary storage than it asks for") !=
      cudaSuccess) {
    return cudaErrorInvalidValue;
  }
  auto* first = static_cast<char*>(storage);
  call_kernel(&kKernel, [=] {
    first[0] = first[needed - 1] = 0;  // Two calls that share storage must be ordered.
    body(first + (-reinterpret_cast<std::uintptr_t>(first) % kAlignment));
  });
  return launch(1, 1, 0, stream);
}

template <typename Visit>
void for_each_index(std::int64_t begin, std::int64_t end, Visit visit) {
  for (std::int64_t i = begin; i < end; ++i) {
    i % 4096 == 0 ? note_progress() : void();
    visit(i);
  }
}

/// Reduces pairwise, so that rounding is about that of a GPU's tree.
template <typename T, typename Item, typename Operation>
T reduce_range(std::int64_t begin, std::int64_t end, T first, Item item, Operation operation) {
  std::array<T, 64> partial;
  int depth = 0;
  for_each_index(begin, end, [&](std::int64_t i) {
    T value = item(i);
    for (std::int64_t done = i - begin; done % 2 == 1; done /= 2) {
      value = operation(partial[--depth], value);
    }
    partial[depth++] = value;
  });
  for (int i = 0; i < depth; ++i) {
    first = operation(first, partial[i]);
  }
  return first;
}

template <typename T>
T extreme(bool is_largest) {
  if constexpr (std::numeric_limits<T>::is_specialized) {
    return is_largest ? std::numeric_limits<T>::max() : std::numeric_limits<T>::lowest();
  } else {
    return T(is_largest ? HUGE_VALF : -HUGE_VALF);
  }
}

struct SortOrder {
  bool descending;
  int begin_bit;
  int end_bit;
};

/// A stable merge sort of one segment. `indices` has room for twice its length.
template <typename Key, typename Value>
void sort_range(const Key* keys, Key* sorted_keys, const Value* values, Value* sorted_values,
                std::int64_t begin, std::int64_t end, SortOrder order, std::int64_t* indices) {
  const std::int64_t count = end - begin;
  std::int64_t* merged = indices + count;
  const auto digits = [&](std::int64_t index) {
    const std::uint64_t own = digits_of(keys[index], order.begin_bit, order.end_bit);
    return order.descending ? ~own : own;
  };
  for_each_index(0, count, [&](std::int64_t i) { indices[i] = begin + i; });
  for (std::int64_t width = 1; width < count; width *= 2, std::swap(indices, merged)) {
    for (std::int64_t start = 0; start < count; start += 2 * width) {
      const std::int64_t middle = min(start + width, count);
      const std::int64_t stop = min(middle + width, count);
      for_each_index(start, stop, [&, left = start, right = middle](std::int64_t i) mutable {
        const bool takes_left =
            right == stop || (left < middle && digits(indices[left]) <= digits(indices[right]));
        merged[i] = indices[takes_left ? left++ : right++];
      });
    }
  }
  for_each_index(0, count, [&](std::int64_t i) {
    sorted_keys[begin + i] = keys[indices[i]];
    if (values != nullptr) {
      sorted_values[begin + i] = values[indices[i]];
    }
  });
}

/// An iterator whose every element is the same.
struct Constant {
  std::int64_t value;
  std::int64_t operator[](std::int64_t /*index*/) const { return value; }
};

template <typename Key, typename Value>
__attribute__((always_inline)) inline cudaError_t sort_segments(
    void* storage, std::size_t& bytes, const Key* keys, Key* sorted_keys, const Value* values,
    Value* sorted_values, std::int64_t count, std::int64_t segments, auto begins, auto ends,
    SortOrder order, cudaStream_t stream) {
  const bool is_in_place = keys == sorted_keys || (values != nullptr && values == sorted_values);
  if (require_of_call(storage == nullptr || count == 0 || !is_in_place,
                      "CUB cannot sort in place") != cudaSuccess) {
    return cudaErrorInvalidValue;
  }
  return run_algorithm(storage, bytes, 2 * count * sizeof(std::int64_t), stream, [=](char* room) {
    for_each_index(0, segments, [&](std::int64_t i) {
      sort_range(keys, sorted_keys, values, sorted_values, begins[i], ends[i], order,
                 reinterpret_cast<std::int64_t*>(room));
    });
  });
}

}  // namespace gradrig::builtins

namespace gradrig::emulator::cub {

template <typename T, typename Offset = std::ptrdiff_t>
struct CountingInputIterator {
  explicit CountingInputIterator(T first) : first(first) {}
  T operator[](Offset index) const { return first + index; }
  CountingInputIterator operator+(Offset count) const {
    return CountingInputIterator(first + count);
  }
  T first;
};

template <typename T, typename Function, typename Iterator, typename Offset = std::ptrdiff_t>
struct TransformInputIterator {
  TransformInputIterator(Iterator inner, Function function) : inner(inner), function(function) {}
  T operator[](Offset index) const { return function(inner[index]); }
  TransformInputIterator operator+(Offset count) const { return {inner + count, function}; }
  Iterator inner;
  Function function;
};

template <typename T>
struct DoubleBuffer {
  DoubleBuffer() = default;
  DoubleBuffer(T* current, T* alternate) : d_buffers{current, alternate} {}
  T* Current() { return d_buffers[selector]; }
  T* Alternate() { return d_buffers[1 - selector]; }
  std::array<T*, 2> d_buffers{};
  int selector = 0;
};

struct DeviceSegmentedReduce {
  GRADRIG_ALGORITHM Reduce(void* storage, std::size_t& bytes, auto in, auto out,
                           std::int64_t segments, auto begins, auto ends, auto operation,
                           auto first, cudaStream_t stream = nullptr) {
    using T = std::decay_t<decltype(operation(first, in[0]))>;
    return builtins::run_algorithm(storage, bytes, 0, stream, [=](char*) {
      builtins::for_each_index(0, segments, [&](std::int64_t segment) {
        out[segment] = builtins::reduce_range<T>(
            begins[segment], ends[segment], first, [&](std::int64_t i) { return in[i]; },
            operation);
      });
    });
  }

#define GRADRIG_REDUCTION(name, first)                                                             \
  template <typename In, typename Out>                                                             \
  GRADRIG_ALGORITHM name(void* storage, std::size_t& bytes, In in, Out out, std::int64_t segments, \
                         auto begins, auto ends, cudaStream_t stream = nullptr) {                  \
    return Reduce(storage, bytes, in, out, segments, begins, ends, cub::name(), first, stream);    \
  }
  GRADRIG_REDUCTION(Sum, builtins::ValueOf<Out>{})
  GRADRIG_REDUCTION(Min, builtins::extreme<builtins::ValueOf<In>>(true))
  GRADRIG_REDUCTION(Max, builtins::extreme<builtins::ValueOf<In>>(false))
#undef GRADRIG_REDUCTION
};

struct DeviceReduce {
  GRADRIG_ALGORITHM Reduce(void* storage, std::size_t& bytes, auto in, auto out, std::int64_t count,
                           auto operation, auto first, cudaStream_t stream = nullptr) {
    return DeviceSegmentedReduce::Reduce(storage, bytes, in, out, 1, builtins::Constant{0},
                                         builtins::Constant{count}, operation, first, stream);
  }

  template <typename In, typename Transform>
  GRADRIG_ALGORITHM TransformReduce(void* storage, std::size_t& bytes, In in, auto out,
                                    std::int64_t count, auto operation, Transform transform,
                                    auto first, cudaStream_t stream = nullptr) {
    const TransformInputIterator<decltype(transform(in[0])), Transform, In> items(in, transform);
    return Reduce(storage, bytes, items, out, count, operation, first, stream);
  }

#define GRADRIG_REDUCTION(name)                                                                    \
  GRADRIG_ALGORITHM name(void* storage, std::size_t& bytes, auto in, auto out, std::int64_t count, \
                         cudaStream_t stream = nullptr) {                                          \
    return DeviceSegmentedReduce::name(storage, bytes, in, out, 1, builtins::Constant{0},          \
                                       builtins::Constant{count}, stream);                         \
  }
  GRADRIG_REDUCTION(Sum)
  GRADRIG_REDUCTION(Min)
  GRADRIG_REDUCTION(Max)
#undef GRADRIG_REDUCTION

#define GRADRIG_SEARCH(name, starts_largest)                                                    \
  template <typename In, typename Out>                                                          \
  GRADRIG_ALGORITHM name(void* storage, std::size_t& bytes, In in, Out out, std::int64_t count, \
                         cudaStream_t stream = nullptr) {                                       \
    return builtins::run_algorithm(storage, bytes, 0, stream, [=](char*) {                      \
      const auto best = search(in, count, cub::name(), starts_largest);                         \
      out[0] = {static_cast<decltype(out[0].key)>(best.key), best.value};                       \
    });                                                                                         \
  }                                                                                             \
  template <typename Index>                                                                     \
  GRADRIG_ALGORITHM name(void* storage, std::size_t& bytes, auto in, auto value, Index* index,  \
                         std::int64_t count, cudaStream_t stream = nullptr) {                   \
    return builtins::run_algorithm(storage, bytes, 0, stream, [=](char*) {                      \
      const auto best = search(in, count, cub::name(), starts_largest);                         \
      value[0] = best.value;                                                                    \
      index[0] = best.key;                                                                      \
    });                                                                                         \
  }
  GRADRIG_SEARCH(ArgMin, true)
  GRADRIG_SEARCH(ArgMax, false)
#undef GRADRIG_SEARCH

 private:
  template <typename In>
  static auto search(In in, std::int64_t count, auto better, bool starts_largest) {
    using Pair = KeyValuePair<std::int64_t, builtins::ValueOf<In>>;
    const auto item = [&](std::int64_t i) { return Pair{i, in[i]}; };
    const Pair none{1, builtins::extreme<builtins::ValueOf<In>>(starts_largest)};
    return builtins::reduce_range<Pair>(1, count, count > 0 ? item(0) : none, item, better);
  }
};

struct DeviceScan {
  template <typename In>
  GRADRIG_ALGORITHM InclusiveScan(void* storage, std::size_t& bytes, In in, auto out,
                                  auto operation, std::int64_t count,
                                  cudaStream_t stream = nullptr) {
    return builtins::run_algorithm(storage, bytes, 0, stream, [=](char*) {
      std::decay_t<decltype(operation(in[0], in[0]))> total{};
      builtins::for_each_index(0, count, [&](std::int64_t i) {
        out[i] = total = i == 0 ? decltype(total)(in[i]) : operation(total, in[i]);
      });
    });
  }

  GRADRIG_ALGORITHM ExclusiveScan(void* storage, std::size_t& bytes, auto in, auto out,
                                  auto operation, auto first, std::int64_t count,
                                  cudaStream_t stream = nullptr) {
    return builtins::run_algorithm(storage, bytes, 0, stream, [=](char*) {
      std::decay_t<decltype(operation(first, in[0]))> total = first;
      builtins::for_each_index(0, count, [&](std::int64_t i) {
        out[i] = std::exchange(total, operation(total, in[i]));
      });
    });
  }

  GRADRIG_ALGORITHM InclusiveSum(void* storage, std::size_t& bytes, auto in, auto out,
                                 std::int64_t count, cudaStream_t stream = nullptr) {
    return InclusiveScan(storage, bytes, in, out, cub::Sum(), count, stream);
  }

  template <typename In>
  GRADRIG_ALGORITHM ExclusiveSum(void* storage, std::size_t& bytes, In in, auto out,
                                 std::int64_t count, cudaStream_t stream = nullptr) {
    return ExclusiveScan(storage, bytes, in, out, cub::Sum(), builtins::ValueOf<In>{}, count,
                         stream);
  }
};

struct DeviceSelect {
  GRADRIG_ALGORITHM Flagged(void* storage, std::size_t& bytes, auto in, auto flags, auto out,
                            auto selected, std::int64_t count, cudaStream_t stream = nullptr) {
    return select(storage, bytes, in, out, selected, count, stream,
                  [=](std::int64_t i) { return static_cast<bool>(flags[i]); });
  }

  GRADRIG_ALGORITHM If(void* storage, std::size_t& bytes, auto in, auto out, auto selected,
                       std::int64_t count, auto keeps, cudaStream_t stream = nullptr) {
    return select(storage, bytes, in, out, selected, count, stream,
                  [=](std::int64_t i) mutable { return keeps(in[i]); });
  }

  GRADRIG_ALGORITHM Unique(void* storage, std::size_t& bytes, auto in, auto out, auto selected,
                           std::int64_t count, cudaStream_t stream = nullptr) {
    return select(storage, bytes, in, out, selected, count, stream,
                  [=](std::int64_t i) { return i == 0 || !(in[i] == in[i - 1]); });
  }

 private:
  GRADRIG_ALGORITHM select(void* storage, std::size_t& bytes, auto in, auto out, auto selected,
                           std::int64_t count, cudaStream_t stream, auto given) {
    return builtins::run_algorithm(storage, bytes, 0, stream, [=](char*) {
      auto keeps = given;
      std::int64_t kept = 0;
      builtins::for_each_index(0, count, [&](std::int64_t i) {
        if (keeps(i)) {
          out[kept++] = in[i];
        }
      });
      selected[0] = kept;
    });
  }
};

struct DeviceRunLengthEncode {
  GRADRIG_ALGORITHM Encode(void* storage, std::size_t& bytes, auto in, auto values, auto lengths,
                           auto runs, std::int64_t count, cudaStream_t stream = nullptr) {
    return builtins::run_algorithm(storage, bytes, 0, stream, [=](char*) {
      std::int64_t found = 0;
      builtins::for_each_index(0, count, [&](std::int64_t i) {
        if (i == 0 || !(in[i] == in[i - 1])) {
          values[found] = in[i];
          lengths[found++] = 0;
        }
        ++lengths[found - 1];
      });
      runs[0] = found;
    });
  }
};

struct DeviceHistogram {
  GRADRIG_ALGORITHM HistogramEven(void* storage, std::size_t& bytes, auto in, auto* counts,
                                  int levels, double lower, double upper, std::int64_t count,
                                  cudaStream_t stream = nullptr) {
    return builtins::run_algorithm(storage, bytes, 0, stream, [=](char*) {
      builtins::for_each_index(0, levels - 1, [&](std::int64_t bin) { counts[bin] = 0; });
      builtins::for_each_index(0, count, [&](std::int64_t i) {
        if (const double value = in[i]; value >= lower && value < upper) {
          ++counts[static_cast<int>((value - lower) * (levels - 1) / (upper - lower))];
        }
      });
    });
  }
};

#define GRADRIG_BITS(Key) \
  int begin_bit = 0, int end_bit = 8 * sizeof(Key), cudaStream_t stream = nullptr

struct DeviceSegmentedRadixSort {
#define GRADRIG_SORT(suffix, descending)                                                           \
  template <typename Key, typename Value>                                                          \
  GRADRIG_ALGORITHM SortPairs##suffix(void* storage, std::size_t& bytes, const Key* keys,          \
                                      Key* sorted_keys, const Value* values, Value* sorted_values, \
                                      std::int64_t count, std::int64_t segments, auto begins,      \
                                      auto ends, GRADRIG_BITS(Key)) {                              \
    return builtins::sort_segments(storage, bytes, keys, sorted_keys, values, sorted_values,       \
                                   count, segments, begins, ends,                                  \
                                   {descending, begin_bit, end_bit}, stream);                      \
  }                                                                                                \
  template <typename Key>                                                                          \
  GRADRIG_ALGORITHM SortKeys##suffix(void* storage, std::size_t& bytes, const Key* keys,           \
                                     Key* sorted_keys, std::int64_t count, std::int64_t segments,  \
                                     auto begins, auto ends, GRADRIG_BITS(Key)) {                  \
    return SortPairs##suffix<Key, char>(storage, bytes, keys, sorted_keys, nullptr, nullptr,       \
                                        count, segments, begins, ends, begin_bit, end_bit,         \
                                        stream);                                                   \
  }
  GRADRIG_SORT(, false)
  GRADRIG_SORT(Descending, true)
#undef GRADRIG_SORT
};

struct DeviceRadixSort {
#define GRADRIG_SORT(suffix)                                                                       \
  template <typename Key, typename Value>                                                          \
  GRADRIG_ALGORITHM SortPairs##suffix(void* storage, std::size_t& bytes, const Key* keys,          \
                                      Key* sorted_keys, const Value* values, Value* sorted_values, \
                                      std::int64_t count, GRADRIG_BITS(Key)) {                     \
    return DeviceSegmentedRadixSort::SortPairs##suffix(                                            \
        storage, bytes, keys, sorted_keys, values, sorted_values, count, 1, builtins::Constant{0}, \
        builtins::Constant{count}, begin_bit, end_bit, stream);                                    \
  }                                                                                                \
  template <typename Key>                                                                          \
  GRADRIG_ALGORITHM SortKeys##suffix(void* storage, std::size_t& bytes, const Key* keys,           \
                                     Key* sorted_keys, std::int64_t count, GRADRIG_BITS(Key)) {    \
    return SortPairs##suffix<Key, char>(storage, bytes, keys, sorted_keys, nullptr, nullptr,       \
                                        count, begin_bit, end_bit, stream);                        \
  }                                                                                                \
  template <typename Key, typename Value>                                                          \
  GRADRIG_ALGORITHM SortPairs##suffix(void* storage, std::size_t& bytes, DoubleBuffer<Key>& keys,  \
                                      DoubleBuffer<Value>& values, std::int64_t count,             \
                                      GRADRIG_BITS(Key)) {                                         \
    const int flip = storage == nullptr ? 0 : 1;                                                   \
    keys.selector ^= flip;                                                                         \
    values.selector ^= flip;                                                                       \
    return SortPairs##suffix(storage, bytes, keys.Alternate(), keys.Current(), values.Alternate(), \
                             values.Current(), count, begin_bit, end_bit, stream);                 \
  }                                                                                                \
  template <typename Key>                                                                          \
  GRADRIG_ALGORITHM SortKeys##suffix(void* storage, std::size_t& bytes, DoubleBuffer<Key>& keys,   \
                                     std::int64_t count, GRADRIG_BITS(Key)) {                      \
    DoubleBuffer<char> none;                                                                       \
    return SortPairs##suffix(storage, bytes, keys, none, count, begin_bit, end_bit, stream);       \
  }
  GRADRIG_SORT()
  GRADRIG_SORT(Descending)
#undef GRADRIG_SORT
};

}  // namespace gradrig::emulator::cub

#undef GRADRIG_BITS
#undef GRADRIG_ALGORITHM
// NOLINTEND(readability-identifier-naming)
