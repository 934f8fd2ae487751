#pragma once

#include <functional>
#include <gradrig/device.hpp>
#include <gradrig/layout.hpp>
#include <gradrig/options.hpp>
#include <gradrig/state.hpp>
#include <memory>

namespace gradrig {

/// The arguments of a hook's constructor. The referenced objects outlive the hook.
struct HookSetup {
  const Options& options;
  DdpVersion ddp;
  Device& device;
  State& state;
};

class Hook;
using HookFactory = std::function<std::unique_ptr<Hook>(const HookSetup&)>;

}  // namespace gradrig
