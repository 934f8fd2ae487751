#include "kernel.hpp"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/Context.h>
#include <c10/core/CPUAllocator.h>
#include <c10/core/DeviceGuard.h>
#include <torch/library.h>

#include <cstring>

#include "deferred.hpp"
#include "operators.hpp"
#include "pinned.hpp"

namespace gradrig::device {
namespace {

using Kind = Behaviour::Kind;

constexpr c10::DispatchKeySet kOnCpu(c10::DispatchKey::CPU);

/// gradrig/_blame.py matches this wording.
[[noreturn]] void lacks(const std::string& what) {
  C10_THROW_ERROR(NotImplementedError, "the virtual GPU cannot run " + what);
}

bool is_about_a_dtype(const c10::Error& error) {
  return std::ranges::any_of(std::array{"not implemented", "upport"}, [&](const char* words) {
    return error.msg().find(words) != std::string::npos;
  });
}

at::Tensor viewing(c10::Storage storage, c10::DispatchKey key, const at::Tensor& like) {
  at::Tensor view = at::detail::make_tensor<c10::TensorImpl>(
      std::move(storage), c10::DispatchKeySet(key), like.dtype());
  view.unsafeGetTensorImpl()->set_sizes_and_strides(like.sizes(), like.strides(),
                                                    like.storage_offset());
  view._set_conj(like.is_conj());
  view._set_neg(like.is_neg());
  return view;
}

template <typename Change>
void change_tensors(c10::IValue& value, const Change& change) {
  const auto change_one = [&](c10::IValue& one) {
    if (one.isTensor() && one.toTensor().defined()) {
      one = change(one.toTensor());
    }
  };
  change_one(value);
  if (value.isTensorList() || value.isOptionalTensorList()) {
    const c10::List<c10::IValue> list = value.toList().copy();
    for (std::size_t i = 0; i < list.size(); ++i) {
      c10::IValue item = list.get(i);
      change_one(item);
      list.set(i, item);
    }
    value = list;
  }
}

/// The order of a floating-point sum matters for three or more terms, but not for two.
bool adds_three_to_one_element(const at::Tensor& target, std::int64_t dim,
                               const at::Tensor& index) {
  if (!target.is_floating_point() || index.numel() < 3 || target.dim() == 0) {
    return false;
  }
  const bool is_list = index.dim() == 1;
  const at::Tensor counts =
      is_list ? index.new_zeros({target.size(dim)}) : index.new_zeros(target.sizes());
  counts.scatter_add_(is_list ? 0 : dim, index.to(c10::kLong), index.new_ones(index.sizes()));
  return counts.max().item<std::int64_t>() >= 3;
}

/// One call of an operator, whose arguments are at the top of the stack.
class Call {
 public:
  Call(const c10::OperatorHandle& op, const Behaviour& behaviour, const char* name,
       torch::jit::Stack& stack)
      : op_(op),
        behaviour_(behaviour),
        name_(name),
        stack_(stack),
        first_(stack.size() - op.schema().arguments().size()),
        waits_(behaviour.waits) {}

  void run() {
    move_arguments_to_host();
    const c10::DeviceGuard guard({c10::kCUDA, device_});
    const c10::impl::ExcludeDispatchKeyGuard below(
        c10::autograd_dispatch_keyset_with_ADInplaceOrView | c10::autocast_dispatch_keyset);
    if (is_watched_ && behaviour_.kind != Kind::empty) {
      operation_ = behaviour_.kind == Kind::copy ? launch_copy() : launch(device_, name_);
    }
    try {
      compute();
    } catch (const c10::Error& error) {
      if (behaviour_.has_more_dtypes && is_about_a_dtype(error)) {
        lacks(c10::str(name_, " of ", operands_.front().on_gpu.scalar_type()));
      }
      throw;
    }
    for (const Operand& operand : operands_) {
      finish(operand);
    }
    if (operation_ && behaviour_.kind == Kind::copy && operands_.size() == 2) {
      copy_unwritten(operands_[1].on_gpu, operands_[0].on_gpu);
    }
    for (std::size_t i = first_; i < stack_.size(); ++i) {
      change_tensors(stack_[i], [&](const at::Tensor& result) { return on_gpu(result); });
    }
    if (operation_ && waits_) {
      host_waits(now(operation_->stream));
    } else if (uses_pinned_memory_) {
      close_busy_pinned_memory();
    }
  }

 private:
  struct Operand {
    at::Tensor on_gpu;
    at::Tensor on_host;
    std::optional<Use> read{};
    bool is_written = false;
  };

  c10::IValue& argument(std::size_t place) { return stack_[first_ + place]; }

  void move_arguments_to_host() {
    for (std::size_t i = 0; first_ + i < stack_.size(); ++i) {
      if (c10::IValue& value = argument(i); value.isDevice() && value.toDevice().is_cuda()) {
        device_ = value.toDevice().index();
        value = c10::Device(c10::kCPU);
      }
      change_tensors(argument(i), [&](const at::Tensor& tensor) { return on_host(tensor, i); });
    }
    device_ = device_ < 0 ? current().device : device_;
    TORCH_CHECK(!other_device_ || !is_watched_ || behaviour_.kind == Kind::copy,
                "Expected all tensors to be on the same device, but found at least two devices, "
                "cuda:",
                static_cast<int>(device_), " and ", *other_device_, "! (", name_, ")");
    if (behaviour_.runs_on_gpu != nullptr && is_watched_) {
      const c10::ScalarType type = operands_.front().on_gpu.scalar_type();
      TORCH_CHECK(behaviour_.runs_on_gpu(type), name_, " on CUDA is not implemented for '", type,
                  "'");
    }
    if (waits_) {
      const std::optional<int> size = op_.schema().argumentIndexWithName("output_size");
      waits_ = !size || argument(*size).isNone();
    }
  }

  at::Tensor on_host(const at::Tensor& tensor, std::size_t place) {
    const c10::Argument& declared = op_.schema().arguments()[place];
    const bool is_written = declared.alias_info() != nullptr && declared.alias_info()->isWrite();
    const bool is_index = behaviour_.takes_host_tensors && place == 1;
    // Indices from the host need a blocking copy, and a mask's size needs its values.
    const bool is_mask = is_index && tensor.scalar_type() == c10::kBool && !puts_one_number();
    waits_ = waits_ || (is_index && (!tensor.is_cuda() || is_mask));
    if (!tensor.is_cuda()) {
      other_device_ =
          is_written || (tensor.dim() > 0 && !is_index) ? tensor.device() : other_device_;
      return tensor;
    }
    note_device(tensor);
    finish_deferred(deferred_writing(tensor));
    Operand& operand = operand_for(tensor);
    operand.is_written = operand.is_written || is_written;
    if (!declared.is_out()) {
      operand.read = behaviour_.only_moves ? Use::copy : Use::read;
    }
    return operand.on_host;
  }

  /// PyTorch makes `x[mask] = 0` a masked_fill_.
  bool puts_one_number() {
    const std::optional<int> place = op_.schema().argumentIndexWithName("values");
    return place && argument(*place).toTensor().is_cpu() && !argument(*place + 1).toBool();
  }

  /// A tensor made while importing a shared module counts as being on each rank's own GPU.
  void note_device(const at::Tensor& tensor) {
    const c10::Storage& storage = tensor.storage();
    if (storage.nbytes() > 0 && own_allocation(storage) == nullptr) {
      if (allocation_at(storage.data()) == nullptr) {
        lacks(std::string(name_) + " on a tensor of a real GPU");
      }
      return;
    }
    TORCH_CHECK(storage.nbytes() > 0 || tensor.numel() == 0, name_,
                " uses a tensor whose storage has been freed");
    if (device_ < 0) {
      device_ = tensor.device().index();
    } else if (device_ != tensor.device().index()) {
      other_device_ = tensor.device();
    }
  }

  /// Views of one storage must still share it, since kernels reject some overlaps.
  Operand& operand_for(const at::Tensor& tensor) {
    c10::Storage storage;
    for (Operand& operand : operands_) {
      if (operand.on_gpu.is_same(tensor)) {
        return operand;
      }
      storage = operand.on_gpu.is_alias_of(tensor) ? operand.on_host.storage() : storage;
    }
    if (!storage) {
      storage = {c10::Storage::use_byte_size_t(), tensor.storage().nbytes(),
                 c10::DataPtr(const_cast<void*>(tensor.storage().data()), c10::kCPU),
                 c10::GetDefaultCPUAllocator(), true};
    }
    operands_.push_back({tensor, viewing(std::move(storage), c10::DispatchKey::CPU, tensor)});
    return operands_.back();
  }

  /// A copy between GPUs runs on the source's stream, and the two streams wait for each other.
  Operation launch_copy() {
    if (other_device_ && other_device_->is_cuda()) {
      const char* line = machine().source_line();
      const std::scoped_lock lock(machine().mutex);
      const std::size_t target = current_stream(device_);
      const std::size_t source = current_stream(other_device_->index());
      Rank& rank = *machine().rank;
      rank.wait(source, rank.now(target));
      const Operation operation = rank.launch(source, name_, line);
      rank.wait(target, rank.now(source));
      return operation;
    }
    const Operation operation = launch(device_, name_);
    const bool is_download = !operands_.front().is_written;
    if (const at::Tensor& host = argument(is_download ? 0 : 1).toTensor();
        operands_.size() == 1 && !host.is_same(operands_.front().on_host)) {
      // A tensor with gaps is staged through memory that is not pinned.
      uses_pinned_memory_ =
          own_allocation(host.storage()) != nullptr && host.is_non_overlapping_and_dense();
      waits_ = !argument(2).toBool() || (is_download && !uses_pinned_memory_);
      if (uses_pinned_memory_) {
        record_access(host, operation, is_download ? Use::write : Use::copy);
        open_pinned_memory();
      }
    }
    return operation;
  }

  void compute() {
    const bool is_unordered =
        operation_ && behaviour_.adds_atomically && !at::globalContext().deterministicAlgorithms();
    const std::vector<c10::IValue> given(stack_.begin() + first_,
                                         stack_.begin() + first_ + (is_unordered ? 3 : 0));
    if (behaviour_.draws) {
      compute_with_draws();
    } else {
      op_.redispatchBoxed(kOnCpu, &stack_);
    }
    if (is_unordered &&
        adds_three_to_one_element(given[0].toTensor(), given[1].toInt(), given[2].toTensor())) {
      machine().rank->unordered_sum = operation_;
    }
  }

  /// The GPU's generator gives the seed of a CPU generator that lasts for this one call.
  void compute_with_draws() {
    if (const std::optional<int> place = op_.schema().argumentIndexWithName("generator")) {
      c10::IValue& given = argument(*place);
      if (is_watched_ || (!given.isNone() && given.toGenerator().device().is_cuda())) {
        given = at::detail::createCPUGenerator(
            next_seed(given.isNone() ? at::Generator() : given.toGenerator(), device_));
      }
      return op_.redispatchBoxed(kOnCpu, &stack_);
    }
    at::Generator of_host = at::detail::getDefaultCPUGenerator();
    const at::Tensor state = of_host.get_state();
    of_host.set_current_seed(next_seed({}, device_));
    op_.redispatchBoxed(kOnCpu, &stack_);
    of_host.set_state(state);
  }

  void finish(const Operand& operand) {
    if (operand.is_written) {
      follow_resize(operand);
    }
    if (operation_ && operand.read && (!operand.is_written || operand.read == Use::read)) {
      record_access(operand.on_gpu, *operation_, *operand.read);
    }
    if (operation_ && operand.is_written) {
      record_access(operand.on_gpu, *operation_, Use::write);
    }
  }

  /// Copies a resize, such as that of an `out=` argument, back to the GPU's tensor.
  static void follow_resize(const Operand& operand) {
    const c10::Storage& from = operand.on_host.storage();
    const c10::Storage& to = operand.on_gpu.storage();
    if (from.data() != to.data()) {
      to.set_data_ptr_noswap(gpu_allocator()->clone(from.data(), from.nbytes()));
      to.set_nbytes(from.nbytes());
    }
    if (operand.on_gpu.sizes() != operand.on_host.sizes() ||
        operand.on_gpu.strides() != operand.on_host.strides()) {
      operand.on_gpu.unsafeGetTensorImpl()->set_sizes_and_strides(
          operand.on_host.sizes(), operand.on_host.strides(), operand.on_host.storage_offset());
    }
  }

  at::Tensor on_gpu(const at::Tensor& result) {
    for (const Operand& operand : operands_) {
      if (result.is_same(operand.on_host)) {
        return operand.on_gpu;
      }
    }
    if (behaviour_.kind == Kind::copy) {
      return result;
    }
    if (result.layout() != c10::kStrided || result.is_quantized() || !result.has_storage()) {
      lacks(std::string(name_) + ", whose result is sparse or quantized");
    }
    for (const Operand& operand : operands_) {
      if (result.is_alias_of(operand.on_host)) {
        return viewing(operand.on_gpu.storage(), c10::DispatchKey::CUDA, result);
      }
    }
    for (const auto& [host, gpu] : made_) {
      if (result.storage().is_alias_of(host)) {
        return viewing(gpu, c10::DispatchKey::CUDA, result);
      }
    }
    made_.emplace_back(result.storage(), adopt(result.storage(), device_));
    at::Tensor made = viewing(made_.back().second, c10::DispatchKey::CUDA, result);
    if (operation_) {
      record_access(made, *operation_, Use::write);
    } else if (is_watched_ && made.storage().nbytes() > 0) {
      leave_unwritten(*own_allocation(made.storage()), 0, machine().source_line());
    }
    return made;
  }

  const c10::OperatorHandle& op_;
  const Behaviour& behaviour_;
  const char* name_;
  torch::jit::Stack& stack_;
  std::size_t first_;
  bool waits_;
  bool is_watched_ = is_watched();
  bool uses_pinned_memory_ = false;
  c10::DeviceIndex device_ = -1;
  std::optional<c10::Device> other_device_;
  std::optional<Operation> operation_;
  c10::SmallVector<Operand, 4> operands_;
  c10::SmallVector<std::pair<c10::Storage, c10::Storage>, 2> made_;  ///< (host, GPU) pairs.
};

class Kernel final : public c10::OperatorKernel {
 public:
  Kernel(Behaviour behaviour, const char* name) : behaviour_(behaviour), name_(name) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet /*keys*/,
                  torch::jit::Stack* stack) const {
    const auto first = stack->end() - std::ssize(op.schema().arguments());
    if (behaviour_.kind == Kind::absent) {
      lacks(name_);
    } else if (behaviour_.kind == Kind::record_stream) {
      record_stream(first[0].toTensor().storage().data_ptr(), first[1].toStream());
      stack->erase(first, stack->end());
    } else if (behaviour_.kind == Kind::passed_on) {
      // A view's CPU kernel only computes sizes, and a composite's is the same on every device.
      const bool has_device = first->isTensor() && first->toTensor().defined();
      const c10::OptionalDeviceGuard guard(has_device ? std::optional(first->toTensor().device())
                                                      : std::nullopt);
      op.redispatchBoxed(kOnCpu, stack);
    } else {
      Call(op, behaviour_, name_, *stack).run();
    }
  }

 private:
  Behaviour behaviour_;
  const char* name_;
};

/// Silences the warning for each kernel that overrides a CUDA build's own.
struct IgnoredWarnings final : c10::WarningHandler {
  void process(const c10::Warning& /*warning*/) override {}
};

}  // namespace

std::shared_ptr<void> replace_kernels() {
  using enum c10::DispatchKey;
  IgnoredWarnings ignored;
  const c10::WarningUtils::WarningHandlerGuard quiet(&ignored);
  auto library = std::make_shared<torch::Library>(torch::Library::IMPL, "aten", std::nullopt,
                                                  __FILE__, __LINE__);
  for (const c10::OperatorName& name : c10::Dispatcher::singleton().getAllOpNames()) {
    const std::optional<c10::OperatorHandle> op = c10::Dispatcher::singleton().findSchema(name);
    if (!op || !name.name.starts_with("aten::")) {
      continue;
    }
    const auto add = [&](c10::DispatchKey key, const Behaviour& behaviour,
                         const std::string& text) {
      auto kernel = std::make_unique<Kernel>(behaviour, interned(text));
      library->impl(
          c10::toString(name).c_str(),
          torch::dispatch(key, torch::CppFunction::makeFromBoxedFunctor(std::move(kernel))));
    };
    if (const std::optional<Behaviour> behaviour = behaviour_of(*op)) {
      add(CUDA, *behaviour, name.name);
    }
    for (const auto& [of_cpu, of_gpu] : {std::pair(SparseCPU, SparseCUDA),
                                         {SparseCsrCPU, SparseCsrCUDA},
                                         {QuantizedCPU, QuantizedCUDA}}) {
      if (op->hasKernelForDispatchKey(of_cpu) || op->hasKernelForDispatchKey(of_gpu)) {
        add(of_gpu, {Kind::absent}, name.name + " on a sparse or quantized tensor");
      }
    }
  }
  return library;
}

}  // namespace gradrig::device
