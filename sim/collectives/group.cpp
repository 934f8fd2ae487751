#include <fmt/format.h>

#include <functional>
#include <gradrig/collective.hpp>
#include <gradrig/group.hpp>
#include <stdexcept>

#include "sim/base/text.hpp"
#include "sim/collectives/calls.hpp"
#include "sim/collectives/sub_group.hpp"
#include "sim/collectives/trimmed_all_to_all.hpp"

namespace gradrig {
namespace {

bool overlap(const Tensor& a, const Tensor& b) {
  const auto* a_begin = static_cast<const std::byte*>(a.data());
  const auto* b_begin = static_cast<const std::byte*>(b.data());
  return !a.empty() && !b.empty() && std::less{}(a_begin, b_begin + b.bytes()) &&
         std::less{}(b_begin, a_begin + a.bytes());
}

/// NCCL lets the two share memory only when `part` is the rank's own part of `whole`.
bool badly_placed(const Tensor& part, const Tensor& whole, int rank) {
  return overlap(part, whole) && part.data() != whole.slice(rank * part.size(), 0).data();
}

/// What is wrong with one rank's arguments, if anything.
std::string flaw(const Call& call, const Tensor& output, const Tensor& input, const Group& group) {
  const bool gathers = call.kind == Collective::all_gather;
  const bool scatters = call.kind == Collective::reduce_scatter;
  const bool transposes = call.kind == Collective::all_to_all;
  if (output.dtype() != input.dtype()) {
    return fmt::format("its output is {}", name_of(output.dtype()));
  }
  if (input.dtype() == DType::uint8 && (scatters || call.kind == Collective::all_reduce)) {
    return "packed bytes cannot be reduced";
  }
  if (const int parts = ranks_in(call, group.size());
      (scatters || transposes) && input.size() % parts != 0) {
    return fmt::format("its input does not split into {} equal parts", parts);
  }
  const std::int64_t wanted =
      input.size() * (gathers ? group.size() : 1) / (scatters ? group.size() : 1);
  if (output.size() != wanted) {
    return fmt::format("its output has {} elements, not {}", output.size(), wanted);
  }
  if (call.root < 0 || call.root >= group.size()) {
    return "there is no such rank";
  }
  if ((gathers && badly_placed(input, output, group.rank())) ||
      (scatters && badly_placed(output, input, group.rank())) ||
      (transposes && overlap(input, output))) {
    return "its input and output overlap";
  }
  return {};
}

}  // namespace

Work Group::submit(Call call, const Tensor& output, const Tensor& input, Site site) {
  call.dtype = input.dtype();
  call.count = input.size();
  call.file = site.file_name();
  call.line = static_cast<int>(site.line());
  if (const std::string reason = flaw(call, output, input, *this); !reason.empty()) {
    throw std::invalid_argument(
        fmt::format("{} at {}:{}: {}", describe(call), call.file, call.line, reason));
  }
  return {*this, issue(call, {input, output})};
}

Work issue_described(Group& group, const Call& call) { return {group, group.issue(call, {})}; }

Work Group::all_reduce(const Tensor& values, Reduction reduction, Site site) {
  return submit({.kind = Collective::all_reduce, .reduction = reduction}, values, values, site);
}

Work Group::all_gather(const Tensor& output, const Tensor& input, Site site) {
  return submit({.kind = Collective::all_gather}, output, input, site);
}

Work Group::reduce_scatter(const Tensor& output, const Tensor& input, Reduction reduction,
                           Site site) {
  return submit({.kind = Collective::reduce_scatter, .reduction = reduction}, output, input, site);
}

Work Group::all_to_all(const Tensor& output, const Tensor& input, Site site) {
  return submit({.kind = Collective::all_to_all}, output, input, site);
}

Work trimmed_all_to_all(Group& group, std::int64_t part, const Operands& operands,
                        Group::Site site) {
  return {group, group.issue({.kind = Collective::all_to_all,
                              .dtype = operands.input.dtype(),
                              .count = part * group.size(),
                              .file = site.file_name(),
                              .line = static_cast<int>(site.line())},
                             operands)};
}

Work SubGroup::all_to_all(const Tensor& output, const Tensor& input, Group::Site site) const {
  const int first = world_.rank() - (stride_ * (world_.rank() / stride_ % size_));
  const std::string name =
      fmt::format("the group of {} ranks from {} in steps of {}", size_, first, stride_);
  return world_.submit({.kind = Collective::all_to_all,
                        .group = interned(name),
                        .group_size = size_,
                        .first_rank = first,
                        .rank_stride = stride_},
                       output, input, site);
}

Work Group::share_flags(const Tensor& flags, Site site) {
  return submit({.reduction = Reduction::max, .control = true}, flags, flags, site);
}

Work Group::broadcast(const Tensor& values, int root, Site site) {
  return submit({.kind = Collective::broadcast, .root = root}, values, values, site);
}

}  // namespace gradrig
