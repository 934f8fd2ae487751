#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "emulator/detector/shadow.hpp"

// Device memory is host memory that stays protected except while work on its device runs. So a
// stray access raises a signal even in code that is not instrumented.

namespace gradrig::emulator {

/// The alignment of a GPU's allocations. This many bytes before the data are poisoned, as are the
/// bytes after it.
inline constexpr std::size_t kAlignment = 256;

/// The host may read a `constant`, which is a variable that is declared const.
enum class Space : std::uint8_t { global, managed, pinned, shared, variable, constant };

/// An allocation or a variable. Its data lies at the end of its pages, between two wide gaps.
struct Region {
  Space space = Space::global;
  int device = 0;
  std::span<std::byte> mapping;
  std::span<std::byte> pages;
  std::span<std::byte> data;
  std::string name;  ///< Set only for a variable.
  bool is_exposed = false;
  bool is_freed = false;
  Shadow shadow;
  /// The operations that have used the region, except those that precede a later user.
  std::vector<Tick> users;
  /// The memory is the program's or PyTorch's. It has no gaps, and is never protected.
  bool is_borrowed = false;
  /// The ranges that PyTorch had not written when it lent the memory.
  std::vector<std::pair<std::size_t, std::size_t>> unwritten{};
  bool is_address_known = false;  ///< Whether the host has got a variable's address from CUDA.
  bool counts_as_shared = true;

  [[nodiscard]] bool is_variable() const { return space >= Space::variable; }
  /// Whether the host can only have taken the address by name, which on a GPU is not the device's.
  [[nodiscard]] bool is_host_shadow() const { return is_variable() && !is_address_known; }
  [[nodiscard]] bool is_protected() const {
    return (space == Space::global && !is_borrowed) || space == Space::variable;
  }

  [[nodiscard]] bool host_can_use() const {
    return space == Space::managed || space == Space::pinned;
  }
  /// Such as "an allocation of 20 bytes".
  [[nodiscard]] std::string description() const;
};

inline bool contains(std::span<const std::byte> range, const void* pointer, std::size_t bytes = 1) {
  const std::size_t offset =
      reinterpret_cast<std::uintptr_t>(pointer) - reinterpret_cast<std::uintptr_t>(range.data());
  return offset <= range.size() && bytes <= range.size() - offset;
}

/// Returns poisoned memory, or null if the host has run out.
Region* allocate(Space space, std::size_t bytes, int device);
void release(Region& region);
void register_host_memory(std::span<std::byte> bytes);
void unregister_host_memory(const void* first);
/// PyTorch's allocations that the running call has touched.
std::span<Region* const> borrowed_regions();
void return_borrowed_regions();

void poison(std::span<std::byte> bytes);
bool is_poison(std::span<const std::byte> bytes);

/// The region whose data or gaps hold `pointer`, even if it was lately freed. Null if none does.
Region* region_near(const void* pointer);
/// False for memory that only a device can use.
bool host_can_use(const void* pointer);
bool device_can_use(const Region& region, int device);
/// Throws Misuse unless the range lies inside one region that `device` can use.
void require_on_device(std::string_view what, const void* pointer, std::size_t bytes, int device);

/// Lets running work reach the region.
void expose(Region& region);
/// What running work has reached since conceal().
std::span<Region* const> exposed_regions();
/// Protects all memory again.
void conceal();

}  // namespace gradrig::emulator
