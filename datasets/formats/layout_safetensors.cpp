#include "datasets/formats/layout_safetensors.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "datasets/formats/trace_safetensors.hpp"
#include "sim/base/text.hpp"

namespace gradrig {
namespace {

/// A checkpoint does not mark trained tensors, so only the usual buffers can be recognised.
bool is_buffer(const SafetensorsFile::Entry& entry) {
  const std::string& name = entry.description.name;
  const std::string_view last = std::string_view(name).substr(name.rfind('.') + 1);
  return !entry.other_dtype.empty() || last == "running_mean" || last == "running_var";
}

Recording layout_of_checkpoint(const SafetensorsFile& file) {
  std::vector<Parameter> parameters;
  std::vector<std::string> buffers;
  for (const SafetensorsFile::Entry& entry : file.entries) {
    is_buffer(entry) ? buffers.push_back(entry.description.name)
                     : parameters.push_back(entry.description);
  }
  if (parameters.empty()) {
    throw InputError("the checkpoint holds no weights in F64, F32, F16 or BF16");
  }
  std::ranges::sort(parameters, [](const Parameter& a, const Parameter& b) {
    return strverscmp(a.name.c_str(), b.name.c_str()) < 0;
  });
  Recording layout{{Model::sequential(std::move(parameters))},
                   {"a checkpoint does not keep the order of its parameters, so they are sorted by "
                    "name; gradrig.layout(model) writes the real order"}};
  validate(layout.scenario.model);
  if (!buffers.empty()) {
    layout.notes.push_back(fmt::format("left out {} that cannot have a gradient, such as {}",
                                       counted(std::ssize(buffers), "tensor"),
                                       quote(buffers.front())));
  }
  return layout;
}

/// Thrown to stop reading a checkpoint as soon as the file turns out to be a trace.
struct FoundTrace {};

Recording either_layout(const FileContents& contents) {
  try {
    std::size_t weights = 0;
    return layout_of_checkpoint(parse_safetensors(contents, [&](const SafetensorsFile::Entry&
                                                                    entry) {
      if (is_trace_key(entry.description.name)) {
        throw FoundTrace{};
      }
      if (entry.other_dtype.starts_with('F')) {
        throw InputError(fmt::format(
            "no gradient is {}; save the weights in BF16, or write the layout with gradrig.layout",
            quote(entry.other_dtype)));
      }
      require_within_limits(0, 0, weights += is_buffer(entry) ? 0 : 1);
    }));
  } catch (const FoundTrace&) {
    return parse_trace_safetensors(contents);
  }
}

}  // namespace

Model parse_layout_safetensors(const FileContents& contents, std::vector<std::string>* notes) {
  Recording layout = either_layout(contents);
  if (notes != nullptr) {
    *notes = std::move(layout.notes);
  }
  return std::move(layout.scenario.model);
}

}  // namespace gradrig
