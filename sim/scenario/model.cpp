#include "sim/scenario/model.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <gradrig/error.hpp>
#include <numeric>
#include <set>

#include "sim/base/text.hpp"

namespace gradrig {

std::int64_t Parameter::size() const {
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies{});
}

Model Model::sequential(std::vector<Parameter> parameters) {
  std::vector<int> order(parameters.size());
  std::iota(order.rbegin(), order.rend(), 0);
  return {std::move(parameters), std::move(order)};
}

std::int64_t Model::size() const {
  return std::transform_reduce(parameters.begin(), parameters.end(), std::int64_t{0}, std::plus{},
                               std::mem_fn(&Parameter::size));
}

std::int64_t Model::bytes() const {
  return std::transform_reduce(parameters.begin(), parameters.end(), std::int64_t{0}, std::plus{},
                               std::mem_fn(&Parameter::bytes));
}

void validate(const Parameter& parameter) {
  if (parameter.name.empty()) {
    throw InputError("a parameter has no name");
  }
  if (parameter.shape.size() > kMaxDimensions) {
    throw InputError(fmt::format("{} has {} dimensions; the limit is {}", quote(parameter.name),
                                 parameter.shape.size(), kMaxDimensions));
  }
  // A zero must not hide dimensions whose product overflows.
  double elements = 1;
  for (const std::int64_t length : parameter.shape) {
    if (length < 0) {
      throw InputError(quote(parameter.name) + " has a negative dimension");
    }
    elements *= static_cast<double>(std::max<std::int64_t>(length, 1));
  }
  if (elements > kMaxElements) {
    throw InputError(fmt::format("{} is {}; the limit is {} elements a tensor",
                                 quote(parameter.name), shape_text(parameter.shape),
                                 with_commas(kMaxElements)));
  }
}

void validate(const Model& model) {
  if (model.parameters.empty() || model.parameters.size() > kMaxParameters) {
    throw InputError(fmt::format("the model has {}; it needs at least 1, and the limit is {}",
                                 counted(std::ssize(model.parameters), "parameter"),
                                 with_commas(kMaxParameters)));
  }
  std::set<std::string_view> names;
  for (const Parameter& parameter : model.parameters) {
    validate(parameter);
    if (!names.insert(parameter.name).second) {
      throw InputError("two parameters are named " + quote(parameter.name));
    }
  }
  std::vector<int> ids(model.parameters.size());
  std::iota(ids.begin(), ids.end(), 0);
  std::vector<int> ready = model.ready_order;
  std::ranges::sort(ready);
  if (ready != ids) {
    const auto odd = std::ranges::find_if(
        ids, [&](int id) { return std::ranges::equal_range(ready, id).size() != 1; });
    throw InputError(fmt::format(
        "the ready order must name each parameter once{}",
        odd == ids.end() ? "" : ", but does not so name " + quote(model.parameters[*odd].name)));
  }
}

}  // namespace gradrig
