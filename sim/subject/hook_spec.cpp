#include "sim/subject/hook_spec.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <gradrig/error.hpp>

#include "sim/base/text.hpp"

namespace gradrig {

HookSpec::HookSpec(std::string_view text, std::span<const Compressor> compressors) : text_(text) {
  const std::size_t colon = text.find(':');
  std::string_view name = text.substr(0, colon);
  if (const std::size_t plus = name.find('+'); plus != std::string_view::npos) {
    cast_ = find_named("wrapper", trim(name.substr(0, plus)), kWrappers).dtype;
    name.remove_prefix(plus + 1);
  }
  compressor_ = &find_named("hook", trim(name), compressors);
  if (cast_ && compressor_->is_optimizer) {
    throw InputError(compressor_->name + " is an optimiser, and only a hook can have a wrapper");
  }
  options_ = Options(compressor_->options);
  if (colon != std::string_view::npos) {
    for (const std::string_view assignment : split(text.substr(colon + 1), ',')) {
      if (!trim(assignment).empty()) {
        set_option(assignment);
      }
    }
  }
}

void HookSpec::set_option(std::string_view assignment) {
  const std::size_t equals = assignment.find('=');
  const std::string_view key = trim(assignment.substr(0, equals));
  const std::vector<Option>& declared = compressor_->options;
  if (declared.empty()) {
    throw InputError(
        fmt::format("{} takes no options; remove {}", compressor_->name, quote(assignment)));
  }
  const auto aliased = std::ranges::find(declared, key, &Option::alias);
  const Option& option = !key.empty() && aliased != declared.end()
                             ? *aliased
                             : find_named(compressor_->name + " option", key, declared);
  if (equals == std::string_view::npos) {
    throw InputError(
        fmt::format("option {0} has no value; write it as {0}={1}", key, option.fallback));
  }
  if (options_.given(option.name)) {
    throw InputError(fmt::format("option {} is given twice; keep one", option.name));
  }
  options_.set(option, trim(assignment.substr(equals + 1)));
}

Guarantees HookSpec::guarantees(const BucketLayout& bucket, int iteration, int ranks,
                                DdpVersion ddp) const {
  const BucketInfo info{options_, bucket, bucket.dtype, iteration, ranks, ddp};
  return cast_ ? guarantees_behind_cast(compressor_->contract, info, *cast_)
               : compressor_->contract(info);
}

std::unique_ptr<Hook> HookSpec::make_hook(const Backend& backend, DdpVersion ddp, Device& device,
                                          State& state) const {
  const auto found = backend.hooks.find(compressor_->name);
  if (found == backend.hooks.end()) {
    throw InputError(
        fmt::format("the {} back end has no {}; `run` and `check` find the one that has, if no "
                    "--backend is given",
                    backend.name, compressor_->name));
  }
  const HookSetup setup{options_, ddp, device, state};
  std::unique_ptr<Hook> hook = found->second(setup);
  return cast_ ? backend.cast(setup, *cast_, std::move(hook)) : std::move(hook);
}

}  // namespace gradrig
