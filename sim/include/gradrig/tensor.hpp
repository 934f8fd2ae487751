#pragma once

#include <cstddef>
#include <cstdint>
#include <gradrig/dtype.hpp>
#include <memory>
#include <span>
#include <vector>

namespace gradrig {

/// A flat array in host or device memory. A Tensor is a handle: copies and slices share the values,
/// and a const handle can write them. Shapes belong to parameters, not to tensors.
class Tensor {
 public:
  enum class Place : std::uint8_t { host, device };

  Tensor() = default;
  Tensor(std::shared_ptr<std::byte> data, DType dtype, std::int64_t size, Place place);

  /// New host tensors.
  static Tensor uninitialized(DType dtype, std::int64_t size);
  static Tensor zeros(DType dtype, std::int64_t size);
  static Tensor of(DType dtype, std::span<const double> values);

  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] std::int64_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] std::size_t bytes() const { return size_ * traits(dtype_).bytes; }
  [[nodiscard]] bool on_host() const { return place_ == Place::host; }
  [[nodiscard]] void* data() const { return data_.get(); }

  /// Throws std::out_of_range unless the slice lies inside this tensor.
  [[nodiscard]] Tensor slice(std::int64_t offset, std::int64_t size) const;

  /// The same bytes as another dtype. Throws std::invalid_argument unless they divide evenly.
  [[nodiscard]] Tensor view_as(DType dtype) const;

  // The rest is for host tensors only. Values travel as float64, and writing rounds them.
  void read(std::int64_t offset, std::span<double> values) const;
  void write(std::int64_t offset, std::span<const double> values) const;
  [[nodiscard]] std::vector<double> values() const;
  void fill(double value) const;
  /// Copies the values of a tensor of the same size and any dtype.
  void assign(const Tensor& from) const;
  /// A deep copy, converted to `dtype`.
  [[nodiscard]] Tensor copy_as(DType dtype) const;
  /// The largest magnitude: 0 if empty, and infinity if any value is not finite.
  [[nodiscard]] double peak() const;

 private:
  [[nodiscard]] std::byte* address(std::int64_t offset, std::int64_t size) const;
  [[nodiscard]] std::byte* host_address(std::int64_t offset, std::int64_t size) const;

  std::shared_ptr<std::byte> data_;
  std::int64_t size_ = 0;
  DType dtype_ = DType::float32;
  Place place_ = Place::host;
};

/// Whether two host tensors have the same dtype, size and bits.
bool identical(const Tensor& a, const Tensor& b);

}  // namespace gradrig
