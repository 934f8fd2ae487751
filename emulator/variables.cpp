#include "emulator/variables.hpp"

#include <map>

#include "emulator/detector/history.hpp"
#include "emulator/machine.hpp"
#include "emulator/runtime/properties.hpp"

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

Variables& variables() { return per_machine<Variables>(); }

Region& new_variable(Space space, std::size_t bytes, std::string name) {
  Region* region = allocate(space, bytes, current_device());
  if (region == nullptr) {
    throw std::bad_alloc();
  }
  region->name = std::move(name);
  return *region;
}

Region& dynamic_shared() {
  Region*& region = variables().dynamic_shared;
  if (region == nullptr) {
    region = &new_variable(Space::shared, properties().sharedMemPerBlockOptin,
                           "the dynamic shared memory");
    region->data = region->data.first(0);
    region->counts_as_shared = false;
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
  expose(region);
  std::memcpy(region.data.data(), variable.initial, region.data.size());
  region.shadow = Shadow(region.data.size(), false);
}

void clear_shared(Region& region) {
  std::ranges::fill(region.data, std::byte{0xFF});
  region.shadow.clear(region.data.size());
}

}  // namespace

void load_variable(Region& variable, int device) {
  if (!variable.is_variable() || variable.device == device) {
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
  conceal();
}

void note_downloaded_addresses(std::span<const std::byte> bytes) {
  constexpr std::size_t kMostBytes = 4096;
  const std::size_t end = variables().on_devices.empty() ? 0 : std::min(bytes.size(), kMostBytes);
  for (std::size_t at = 0; at + sizeof(void*) <= end; at += sizeof(void*)) {
    const void* word = nullptr;
    std::memcpy(static_cast<void*>(&word), &bytes[at], sizeof(void*));
    if (Region* region = region_near(word)) {
      region->is_address_known = true;
    }
  }
}

void SharedMemory::resume() const {
  if (dynamic_bytes_ > 0 || variables().dynamic_shared != nullptr) {
    dynamic_shared().data = {dynamic_shared().data.data(), dynamic_bytes_};
  }
}

bool SharedMemory::use(Region& variable) {
  const bool is_new = std::ranges::count(used_, &variable) == 0;
  if (is_new) {
    used_.push_back(&variable);
    clear_shared(variable);
  }
  return is_new;
}

std::size_t SharedMemory::static_bytes() const {
  std::size_t bytes = 0;
  for (const Region* region : used_) {
    bytes += region->counts_as_shared ? region->data.size() : 0;
  }
  return bytes;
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
  const emulator::MachineLock lock;
  emulator::Region*& region = emulator::variables().by_image[image];
  if (region == nullptr && storage <= Storage::cub_storage) {
    region = &emulator::new_variable(Space::shared, bytes, name);
    region->counts_as_shared = storage == Storage::shared;
  } else if (region == nullptr) {
    const Space on_device = storage == Storage::constant ? Space::constant : Space::variable;
    region = &emulator::new_variable(storage == Storage::managed ? Space::managed : on_device,
                                     bytes, name);
    const emulator::Variable variable{
        static_cast<const std::byte*>(const_cast<const void*>(image))};
    emulator::initialise(*region,
                         emulator::variables().on_devices.emplace(region, variable).first->second);
    emulator::history().running() == nullptr ? emulator::conceal() : void();
  }
  return region->data.data();
}

void* dynamic_shared_memory() {
  const emulator::MachineLock lock;
  return emulator::dynamic_shared().data.data();
}

}  // namespace gradrig::builtins
