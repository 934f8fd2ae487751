#include "operators.hpp"

#include <algorithm>
#include <string_view>

namespace gradrig::device {
namespace {

using Names = std::initializer_list<std::string_view>;

/// An operator and its in-place form have one name here.
bool is_among(const c10::OperatorHandle& op, Names names) {
  std::string_view name = op.operator_name().name;
  name.remove_prefix(std::string_view("aten::").size());
  name.remove_suffix(name.ends_with('_') ? 1 : 0);
  return std::ranges::count(names, name) > 0;
}

bool is_view(const c10::OperatorHandle& op) {
  const auto is_alias = [](const c10::Argument& result) {
    return result.alias_info() != nullptr && !result.alias_info()->isWrite();
  };
  return std::ranges::any_of(op.schema().returns(), is_alias) ||
         is_among(op, {"resize", "set", "is_set_to"});
}

bool is_composite(const c10::OperatorHandle& op) {
  using enum c10::DispatchKey;
  return op.hasKernelForDispatchKey(CompositeExplicitAutograd) ||
         op.hasKernelForDispatchKey(CompositeExplicitAutogradNonFunctional) ||
         op.hasKernelForDispatchKey(CompositeImplicitAutograd);
}

/// These composites choose GPU-only code for CUDA tensors, so they run whole on the CPU.
bool runs_whole(const c10::OperatorHandle& op) {
  return op.hasKernelForDispatchKey(c10::DispatchKey::CPU) ||
         is_among(op, {"convolution", "convolution_backward"});
}

/// The dtypes that a GPU supports, from PyTorch's tables, for the operators that compressors use.
decltype(Behaviour::runs_on_gpu) dtypes_on_gpu(const c10::OperatorHandle& op) {
  if (is_among(op, {"mm", "bmm", "addmm", "addmv", "addbmm", "baddbmm", "dot", "vdot"})) {
    return [](c10::ScalarType type) {
      return !c10::isIntegralType(type, true) && !c10::isFloat8Type(type);
    };
  }
  if (is_among(op, {"histc"})) {
    return [](c10::ScalarType type) { return !c10::isReducedFloatingType(type); };
  }
  if (is_among(op, {"histogram", "_histogramdd_bin_edges", "_histogramdd_from_bin_cts",
                    "_histogramdd_from_bin_tensors"})) {
    return [](c10::ScalarType /*type*/) { return false; };
  }
  return nullptr;
}

Behaviour kernel_behaviour(const c10::OperatorHandle& op) {
  const bool is_indexing = is_among(op, {"index", "_index_put_impl"});
  const bool draws = op.hasTag(at::Tag::nondeterministic_seeded);
  return {
      .only_moves = draws || is_indexing ||
                    is_among(op, {"cat",         "fill",           "zero",          "where",
                                  "masked_fill", "masked_scatter", "masked_select", "index_copy",
                                  "index_fill",  "index_select",   "scatter",       "gather",
                                  "put",         "take",           "flip",          "roll",
                                  "tril",        "triu",           "addmm",         "addmv",
                                  "addr",        "addbmm",         "baddbmm"}),
      .takes_host_tensors = is_indexing || is_among(op, {"bernoulli", "_ctc_loss"}),
      .waits = !is_indexing && (op.hasTag(at::Tag::dynamic_output_shape) ||
                                op.hasTag(at::Tag::data_dependent_output)),
      .draws = draws,
      .adds_atomically = is_among(op, {"index_add", "scatter_add"}),
      .has_more_dtypes = is_among(op, {"abs", "histc", "round", "trace", "polygamma", "_fft_r2c",
                                       "_fft_c2c", "_fft_c2r", "avg_pool3d"}),
      .runs_on_gpu = dtypes_on_gpu(op)};
}

}  // namespace

std::optional<Behaviour> behaviour_of(const c10::OperatorHandle& op) {
  using enum Behaviour::Kind;
  if (op.operator_name() == c10::OperatorName("aten::copy_", "")) {
    return Behaviour{.kind = copy, .only_moves = true};
  }
  if (is_among(op, {"record_stream"})) {
    return Behaviour{record_stream};
  }
  if (runs_whole(op)) {
    if (is_view(op)) {
      return Behaviour{passed_on};
    }
    return is_among(op, {"empty", "empty_strided"}) ? Behaviour{empty} : kernel_behaviour(op);
  }
  if (!is_composite(op)) {
    return Behaviour{absent};
  }
  // A CUDA build has faster kernels for some composites, and those would be chosen.
  return op.hasKernelForDispatchKey(c10::DispatchKey::CUDA) ? std::optional(Behaviour{passed_on})
                                                            : std::nullopt;
}

}  // namespace gradrig::device
