#pragma once

#include <launch.cuh>

#include "emulator/controls.hpp"
#include "gpu/runtime/nccl_status.hpp"
#include "gpu/runtime/stream_context.hpp"
#include "tests/support/subjects.hpp"

namespace gradrig::test {

using gpu::check;
using gpu::launch;
using gpu::StreamContext;

/// A fresh emulated machine, with a lane on its first device.
class Emulated : public testing::Test {
 protected:
  Emulated() : context(fresh_device()) {}
  void TearDown() override { set_device_count(kMaxRanks); }

  static float* floats(const Tensor& tensor) { return static_cast<float*>(tensor.data()); }
  Tensor upload(const std::vector<double>& values) { return context.upload(tensor_of(values)); }
  Tensor zeros(std::int64_t size) { return upload(std::vector<double>(size)); }
  std::vector<double> download(const Tensor& tensor) { return context.download(tensor).values(); }

  /// What goes wrong in `action`, or in the work that it queues.
  template <typename Action>
  std::string failure_of(Action action) {
    return error_of<std::runtime_error>([&] {
      action();
      context.synchronize();
    });
  }

  StreamContext context;

 private:
  static int fresh_device() {
    begin_run(1);
    return 0;
  }
};

}  // namespace gradrig::test
