#include "emulator/variables.hpp"

#include <map>

#include "emulator/machine.hpp"

namespace gradrig::emulator {
namespace {

using Saved = SharedMemory::Saved;

struct Variable {
  const std::byte* initial;
  std::map<int, Saved> of_other_devices{};
};

struct Variables {
  std::map<const volatile void*, Region*> by_image;
  std::map<Region*, Variable> on_devices;
  Region* dynamic_shared = nullptr;
};

Variables& variables() { return per_thread<Variables>(); }

Region& new_variable(Space space, std::size_t bytes, std::string name) {
  Region* region = allocate(space, bytes, machine().device);
  if (region == nullptr) {
    throw std::bad_alloc();
  }
  region->name = std::move(name);
  return *region;
}

Region& dynamic_shared() {
  Region*& region = variables().dynamic_shared;
  if (region == nullptr) {
    region = &new_variable(Space::shared, cudaDeviceProp().sharedMemPerBlockOptin,
                           "the dynamic shared memory");
    region->data = region->data.first(0);
  }
  return *region;
}

Saved saved_from(Region& region) {
  return {&region, {region.data.begin(), region.data.end()}, std::move(region.shadow)};
}

void restore(Saved saved) {
  std::ranges::copy(saved.data, saved.region->data.begin());
  saved.region->shadow = std::move(saved.shadow);
}

void initialise(Region& region, const Variable& variable) {
  std::memcpy(region.data.data(), variable.initial, region.data.size());
  region.shadow = Shadow(region.data.size(), false);
}

void clear_shared(Region& region) {
  std::ranges::fill(region.data, std::byte{0xFF});
  region.shadow.clear(region.data.size());
}

}  // namespace

void load_variable(Region& variable, int device) {
  if (variable.space != Space::variable || variable.device == device) {
    return;
  }
  Variable& own = variables().on_devices.at(&variable);
  own.of_other_devices.emplace(std::exchange(variable.device, device), saved_from(variable));
  if (auto node = own.of_other_devices.extract(device)) {
    restore(std::move(node.mapped()));
  } else {
    initialise(variable, own);
  }
}

void reset_variables() {
  for (auto& [region, variable] : variables().on_devices) {
    variable.of_other_devices.clear();
    initialise(*region, variable);
  }
}

SharedMemory::SharedMemory(std::size_t dynamic_bytes) {
  if (dynamic_bytes > 0 || variables().dynamic_shared != nullptr) {
    dynamic_shared().data = {dynamic_shared().data.data(), dynamic_bytes};
  }
}

void SharedMemory::use(Region& variable) {
  if (std::ranges::count(used_, &variable) == 0) {
    used_.push_back(&variable);
    clear_shared(variable);
  }
}

std::vector<Saved> SharedMemory::save() const {
  std::vector<Saved> all;
  all.reserve(used_.size());
  for (Region* region : used_) {
    all.push_back(saved_from(*region));
  }
  return all;
}

void SharedMemory::load(std::vector<Saved> saved) {
  for (Region* region : std::span(used_).subspan(saved.size())) {
    clear_shared(*region);
  }
  for (Saved& each : saved) {
    restore(std::move(each));
  }
}

}  // namespace gradrig::emulator

namespace gradrig::builtins {

void* variable_memory(const volatile void* image, std::size_t bytes, Storage storage,
                      const char* name) {
  using emulator::Space;
  emulator::Region*& region = emulator::variables().by_image[image];
  if (region == nullptr && storage == Storage::shared) {
    region = &emulator::new_variable(Space::shared, bytes, name);
  } else if (region == nullptr) {
    region = &emulator::new_variable(storage == Storage::managed ? Space::managed : Space::variable,
                                     bytes, name);
    const emulator::Variable variable{
        static_cast<const std::byte*>(const_cast<const void*>(image))};
    emulator::initialise(*region,
                         emulator::variables().on_devices.emplace(region, variable).first->second);
  }
  return region->data.data();
}

void* dynamic_shared_memory() { return emulator::dynamic_shared().data.data(); }

}  // namespace gradrig::builtins
