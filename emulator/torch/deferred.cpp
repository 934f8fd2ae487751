#include "deferred.hpp"

#include "memory.hpp"

namespace gradrig::device {
namespace {

struct Deferred {
  Operation operation;
  std::vector<std::pair<const Allocation*, Span>> outputs{};
};

std::map<CallId, Deferred>& deferred() {
  static auto* const all = new std::map<CallId, Deferred>;
  return *all;
}

template <typename Test>
std::vector<CallId> deferred_where(const Test& test) {
  std::vector<CallId> calls;
  for (const auto& [call, each] : deferred()) {
    if (test(each)) {
      calls.push_back(call);
    }
  }
  return calls;
}

}  // namespace

void defer(CallId call, int device, std::span<const at::Tensor> outputs) {
  const std::scoped_lock lock(machine().mutex);
  Deferred added{machine().rank->launch(current_stream(device), "", nullptr)};
  for (const at::Tensor& tensor : outputs) {
    if (const Allocation* allocation = own_allocation(tensor.storage());
        allocation != nullptr && tensor.numel() > 0) {
      added.outputs.emplace_back(allocation, span_in(*allocation, tensor));
    }
  }
  deferred()[call] = std::move(added);
}

void forget_deferred(CallId call) {
  const std::scoped_lock lock(machine().mutex);
  deferred().erase(call);
}

std::vector<CallId> deferred_writing(const at::Tensor& tensor) {
  const std::scoped_lock lock(machine().mutex);
  if (deferred().empty() || tensor.numel() == 0) {
    return {};
  }
  const Allocation* allocation = own_allocation(tensor.storage());
  return deferred_where([&](const Deferred& each) {
    return std::ranges::any_of(each.outputs, [&](const auto& output) {
      return output.first == allocation && output.second.overlaps(span_in(*allocation, tensor));
    });
  });
}

std::vector<CallId> deferred_before(const Clock& clock) {
  const std::scoped_lock lock(machine().mutex);
  return deferred_where([&](const Deferred& each) { return precedes(each.operation, clock); });
}

bool finish_deferred(const std::vector<CallId>& calls, bool blocks) {
  return std::ranges::all_of(calls, [&](CallId call) {
    const Progress progress = machine().finish(call, blocks);
    TORCH_CHECK_WITH(DistBackendError, progress != Progress::failed,
                     "NCCL error: a collective cannot complete; gradrig's report says why");
    return progress == Progress::done;
  });
}

}  // namespace gradrig::device
