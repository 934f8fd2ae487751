#include <fmt/format.h>

#include <gradrig/device.hpp>
#include <stdexcept>

namespace gradrig {

void Device::copy(const Tensor& to, const Tensor& from) {
  if (to.dtype() != from.dtype() || to.size() != from.size()) {
    throw std::invalid_argument(fmt::format("cannot copy {} {} values into {} {} values",
                                            from.size(), name_of(from.dtype()), to.size(),
                                            name_of(to.dtype())));
  }
  if (!to.empty()) {
    copy_bytes(to, from);
  }
}

Tensor Device::upload(const Tensor& host) {
  Tensor tensor = allocate(host.dtype(), host.size());
  copy(tensor, host);
  return tensor;
}

Tensor Device::download(const Tensor& tensor) {
  Tensor host = Tensor::uninitialized(tensor.dtype(), tensor.size());
  copy(host, tensor);
  return host;
}

}  // namespace gradrig
