// What each of PyTorch's operators does on a GPU, besides computing its result.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

namespace gradrig::device {

struct Behaviour {
  enum class Kind : std::uint8_t {
    kernel,
    copy,           ///< Between any two devices.
    empty,          ///< It allocates, and launches nothing.
    record_stream,  ///< It tells the allocator.
    passed_on,      ///< It touches no values, or only calls other operators.
    absent,         ///< Only a GPU can run it.
  };

  Kind kind = Kind::kernel;
  bool only_moves = false;          ///< It may be given values that it does not use.
  bool takes_host_tensors = false;  ///< As arguments after the first, such as indices.
  bool waits = false;               ///< The host needs its result, or the size of that.
  bool draws = false;
  bool adds_atomically = false;
  bool has_more_dtypes = false;                    ///< On a GPU than on the CPU.
  bool (*runs_on_gpu)(c10::ScalarType) = nullptr;  ///< If that has fewer.
};

/// Empty if the operator is a composite of others that can be left as it is.
std::optional<Behaviour> behaviour_of(const c10::OperatorHandle& op);

}  // namespace gradrig::device
