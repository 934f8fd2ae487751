#include <fmt/format.h>

#include <cmath>
#include <cstring>
#include <gradrig/tensor.hpp>
#include <stdexcept>

#include "sim/base/clones.hpp"
#include "sim/base/huge_pages.hpp"
#include "sim/base/storage.hpp"
#include "sim/base/tiles.hpp"

namespace gradrig {

Tensor::Tensor(std::shared_ptr<std::byte> data, DType dtype, std::int64_t size, Place place)
    : data_(std::move(data)), size_(size), dtype_(dtype), place_(place) {}

Tensor Tensor::uninitialized(DType dtype, std::int64_t size) {
  if (size < 0) {
    throw std::length_error(fmt::format("a tensor cannot have {} elements", size));
  }
  // One allocation for the values and their reference count. Words keep the values aligned.
  const std::size_t bytes = size * traits(dtype).bytes;
  const std::size_t alignment = bytes < kWorthHugePages ? 1 : 4096;
  std::size_t space = bytes + alignment - 1;
  // NOLINTNEXTLINE(*-avoid-c-arrays): the only form with a length that is chosen at run time
  auto memory = std::make_shared_for_overwrite<std::uint64_t[]>((space + 7) / 8);
  void* first = memory.get();
  prefer_huge_pages(std::align(alignment, bytes, first, space), bytes);
  return {{std::move(memory), static_cast<std::byte*>(first)}, dtype, size, Place::host};
}

Tensor Tensor::zeros(DType dtype, std::int64_t size) {
  Tensor tensor = uninitialized(dtype, size);
  std::memset(tensor.data(), 0, tensor.bytes());
  return tensor;
}

Tensor Tensor::of(DType dtype, std::span<const double> values) {
  Tensor tensor = uninitialized(dtype, std::ssize(values));
  tensor.write(0, values);
  return tensor;
}

namespace {

// Out of line, so that the checks that lead here stay small enough to inline.
[[noreturn, gnu::noinline]] void reject_range(std::int64_t offset, std::int64_t size,
                                              std::int64_t whole) {
  throw std::out_of_range(
      fmt::format("{} elements from {} do not fit a tensor of {}", size, offset, whole));
}

// Without its sign, a float's bits order as its magnitude does, with inf and NaN on top.
GRADRIG_CLONED double peak_of(DType dtype, const std::byte* from, std::int64_t size) {
  double peak = 0;
  with_storage(dtype, [&]<typename T>(T element) {
    using Bits = std::conditional_t<sizeof(T) == 2, std::int16_t,
                                    std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>>;
    Bits largest = 0;
    for (std::int64_t i = 0; i < size; ++i) {
      Bits bits = 0;
      std::memcpy(&bits, from + (i * sizeof(T)), sizeof(T));
      largest = std::max(largest, static_cast<Bits>(bits & std::numeric_limits<Bits>::max()));
    }
    std::memcpy(static_cast<void*>(&element), &largest, sizeof(T));
    peak = widen(element);
  });
  return std::isnan(peak) ? HUGE_VAL : peak;
}

// Elements are moved with memcpy because tensors mapped from a file need not be aligned.
GRADRIG_CLONED void widen_all(DType dtype, const std::byte* from, std::span<double> values) {
  with_storage(dtype, [&]<typename T>(T element) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      std::memcpy(static_cast<void*>(&element), from + (i * sizeof(T)), sizeof(T));
      values[i] = widen(element);
    }
  });
}

}  // namespace

std::byte* Tensor::address(std::int64_t offset, std::int64_t size) const {
  if (offset < 0 || size < 0 || size > size_ - offset) {
    reject_range(offset, size, size_);
  }
  return data_.get() + (offset * traits(dtype_).bytes);
}

std::byte* Tensor::host_address(std::int64_t offset, std::int64_t size) const {
  if (!on_host()) {
    throw std::invalid_argument("the host cannot reach a device tensor: download it first");
  }
  return address(offset, size);
}

Tensor Tensor::slice(std::int64_t offset, std::int64_t size) const {
  return {{data_, address(offset, size)}, dtype_, size, place_};
}

Tensor Tensor::view_as(DType dtype) const {
  const std::size_t width = traits(dtype).bytes;
  if (bytes() % width != 0) {
    throw std::invalid_argument(
        fmt::format("{} bytes are no whole number of {} values", bytes(), name_of(dtype)));
  }
  return {data_, dtype, static_cast<std::int64_t>(bytes() / width), place_};
}

void Tensor::read(std::int64_t offset, std::span<double> values) const {
  widen_all(dtype_, host_address(offset, std::ssize(values)), values);
}

void Tensor::write(std::int64_t offset, std::span<const double> values) const {
  std::byte* const to = host_address(offset, std::ssize(values));
  with_storage(dtype_, [to, values]<typename T>(T element) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      element = narrow<T>(values[i]);
      std::memcpy(to + (i * sizeof(T)), &element, sizeof(T));
    }
  });
}

std::vector<double> Tensor::values() const {
  std::vector<double> all(size_);
  read(0, all);
  return all;
}

void Tensor::fill(double value) const {
  for_each_tile(size_, [&](std::int64_t offset, std::span<double> tile) {
    std::ranges::fill(tile, value);
    write(offset, tile);
  });
}

void Tensor::assign(const Tensor& from) const {
  if (from.size_ != size_) {
    throw std::invalid_argument(
        fmt::format("a tensor of {} elements cannot take {}", size_, from.size_));
  }
  if (from.dtype_ != dtype_) {
    for_each_tile(size_, [&](std::int64_t offset, std::span<double> tile) {
      from.read(offset, tile);
      write(offset, tile);
    });
  } else if (!empty()) {
    std::memmove(host_address(0, size_), from.host_address(0, size_), bytes());
  }
}

Tensor Tensor::copy_as(DType dtype) const {
  Tensor copy = uninitialized(dtype, size_);
  copy.assign(*this);
  return copy;
}

double Tensor::peak() const { return peak_of(dtype_, host_address(0, size_), size_); }

bool identical(const Tensor& a, const Tensor& b) {
  return a.dtype() == b.dtype() && a.size() == b.size() &&
         (a.empty() || std::memcmp(a.data(), b.data(), a.bytes()) == 0);
}

}  // namespace gradrig
