// mimalloc's own operator new aborts when memory runs out. These use its malloc, and throw.
// NOLINTBEGIN(misc-new-delete-overloads): its operator delete frees what its malloc gave

#include <cstdlib>
#include <new>

#include "sim/base/huge_pages.hpp"

void* operator new(std::size_t bytes) {
  void* memory = std::malloc(bytes);
  if (memory == nullptr) {
    throw std::bad_alloc();
  }
  gradrig::prefer_huge_pages(memory, bytes);
  return memory;
}

void* operator new[](std::size_t bytes) { return operator new(bytes); }

// NOLINTEND(misc-new-delete-overloads)
