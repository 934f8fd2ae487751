#pragma once

#include <cstdint>
#include <gradrig/reduction.hpp>
#include <gradrig/tensor.hpp>
#include <string_view>

namespace gradrig {

enum class Collective : std::uint8_t {
  all_reduce,
  all_gather,
  reduce_scatter,
  all_to_all,
  broadcast
};

/// One rank's call of a collective. The ranks' calls must agree in all but the source line.
struct Call {
  Collective kind = Collective::all_reduce;
  Reduction reduction = Reduction::sum;
  int root = 0;
  DType dtype = DType::float32;
  std::int64_t count = 0;  ///< Elements in the rank's input.
  int bucket = 0;
  std::string_view file{};
  int line = 0;
  /// For a call from outside C++: its whole description, which must match too.
  std::string_view description{};
  bool control = false;  ///< Control traffic (shared flags), counted apart from the payload.
  /// The process group within which the calls pair up. Empty for the default one.
  std::string_view group{};
  int group_size = 0;  ///< 0 stands for all ranks.
  /// Set where rank 0 only receives, or is no member. Traffic is counted on rank 0.
  bool sent_by_others = false;
  /// A C++ hook's group has the ranks `first_rank + i * rank_stride`.
  int first_rank = 0;
  int rank_stride = 1;
};

/// One rank's tensors in a collective. They are the same tensor in an all-reduce or a broadcast.
struct Operands {
  Tensor input;
  Tensor output;
};

}  // namespace gradrig
