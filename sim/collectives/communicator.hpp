#pragma once

#include <gradrig/tensor.hpp>

namespace gradrig {

/// The processes of a job that has one for each rank. They exchange host tensors of any dtype, and
/// all must make the same calls in the same order.
class Communicator {
 public:
  virtual ~Communicator() = default;

  [[nodiscard]] virtual int rank() const = 0;
  [[nodiscard]] virtual int size() const = 0;
  /// The rank among the processes on this machine.
  [[nodiscard]] virtual int local_rank() const = 0;

  /// `output` and `input` may not overlap.
  virtual void all_gather(const Tensor& output, const Tensor& input) = 0;
  virtual void all_to_all(const Tensor& output, const Tensor& input) = 0;
  virtual void broadcast(const Tensor& values, int root) = 0;

  /// Waits for all processes, and shuts the job down cleanly.
  virtual void finish() = 0;
  /// Ends every process, with that exit status.
  virtual void abort(int status) = 0;
};

}  // namespace gradrig
