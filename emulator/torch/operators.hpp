// What each of PyTorch's operators does on a GPU, besides computing its result.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

namespace gradrig::device {

struct Behaviour {
  enum class Kind : std::uint8_t {
    kernel,
    copy,           ///< Copies between any two devices.
    empty,          ///< Allocates, and launches nothing.
    record_stream,  ///< Only informs the allocator.
    passed_on,      ///< Touches no values, or only calls other operators.
    absent,         ///< Only a GPU can run it.
  };

  Kind kind = Kind::kernel;
  bool only_moves = false;          ///< Its inputs may contain values that it does not use.
  bool takes_host_tensors = false;  ///< Later arguments, such as indices, may be on the host.
  bool waits = false;               ///< The host must wait for the result, or for its size.
  bool draws = false;
  bool adds_atomically = false;
  bool has_more_dtypes = false;                    ///< A GPU supports more dtypes than the CPU.
  bool (*runs_on_gpu)(c10::ScalarType) = nullptr;  ///< Set if a GPU supports fewer dtypes.
};

/// Empty if the operator is a composite of others that can be left as it is.
std::optional<Behaviour> behaviour_of(const c10::OperatorHandle& op);

}  // namespace gradrig::device
