#pragma once

#include <gradrig/tensor.hpp>

namespace gradrig {

/// One rank's memory. Operations take effect in the order of the rank's other work.
class Device {
 public:
  virtual ~Device() = default;

  /// The values are undefined.
  virtual Tensor allocate(DType dtype, std::int64_t size) = 0;
  virtual void zero(const Tensor& tensor) = 0;
  /// Copies between tensors of one dtype and size. Either may be on the host, and a host tensor is
  /// safe to use as soon as the call returns.
  void copy(const Tensor& to, const Tensor& from);

  Tensor upload(const Tensor& host);
  Tensor download(const Tensor& tensor);

 protected:
  virtual void copy_bytes(const Tensor& to, const Tensor& from) = 0;
};

}  // namespace gradrig
