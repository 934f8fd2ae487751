#include <gradrig/hook.hpp>

namespace gradrig {

void Bucket::count_whole(State& state) {
  const Usage all{0, layout.slots.size(), layout.size, static_cast<std::int64_t>(buffer.bytes())};
  Statistics{layout.size, all.elements, all.bytes}.add_to(state);
  usage.push_back(all);
}

Tensor Bucket::scratch(const std::string& name, DType dtype, std::int64_t size) {
  // Nested casts ask for one name in several dtypes.
  const std::string key = name + ":" + std::string(name_of(dtype));
  const auto [entry, is_new] = scratch_.try_emplace(key);
  if (is_new || entry->second.size() < size) {
    entry->second = device_.allocate(dtype, size);
  }
  return entry->second.slice(0, size);
}

}  // namespace gradrig
