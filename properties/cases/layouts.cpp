#include "properties/cases/layouts.hpp"

#include <fmt/format.h>

namespace gradrig {
namespace {

Shape matrix_shape(Rng& rng) {
  if (rng.percent(15)) {
    return {rng.between(1, 10), rng.between(1, 3), rng.between(1, 3), rng.between(1, 3)};
  }
  return {rng.between(1, 16), rng.between(1, 16)};
}

Shape any_shape(Rng& rng) {
  if (rng.percent(4)) {
    return {};
  }
  if (rng.percent(4)) {
    return rng.one_of<Shape>({{0}, {0, 3}, {3, 0}});
  }
  return rng.percent(30) ? Shape{rng.between(1, 20)} : matrix_shape(rng);
}

/// A shape just past `length`, where indices, blocks or narrow counters are known to overflow.
Shape long_shape(Rng& rng, int length) {
  const int rows = rng.one_of({1, rng.between(2, 40), length / rng.between(2, 40)});
  const int columns = (length / rows) + rng.between(1, 1 + (length / rows / 4));
  return rows == 1 ? Shape{columns} : Shape{rows, columns};
}

/// A shape whose length, rows, columns or total size is at or next to `boundary`.
Shape boundary_shape(Rng& rng, std::int64_t boundary) {
  const std::int64_t size = boundary + rng.between(-1, 1);
  const int other = rng.between(1, 4);
  return rng.one_of<Shape>({{size}, {size, other}, {other, size}, {divide_up(size, other), other}});
}

std::vector<Shape> shapes(Rng& rng, const std::vector<std::int64_t>& boundaries) {
  enum class Family : std::uint8_t { mixed, vectors, matrices, twins };
  const Family family =
      rng.percent(60)
          ? Family::mixed
          : rng.one_of({Family::vectors, Family::matrices, Family::twins, Family::twins});
  std::vector<Shape> all(rng.between(1, 6), matrix_shape(rng));
  for (Shape& shape : all) {
    if (family == Family::vectors) {
      shape = {rng.between(1, 40)};
    } else if (family != Family::twins) {
      shape = family == Family::matrices ? matrix_shape(rng) : any_shape(rng);
    }
  }
  for (const auto& [length, chance] : {std::pair(256, 6.0), {2048, 3.0}, {65'536, 0.3}}) {
    if (rng.percent(chance)) {
      const int place = rng.below(all.size());
      all[place] = long_shape(rng, length);
    }
  }
  // Long tensors are slow, so pick them less often.
  const std::int64_t boundary = boundaries[rng.below(boundaries.size())];
  if (rng.percent(std::min(10.0, 2000 / static_cast<double>(boundary)))) {
    const int place = rng.below(all.size());
    all[place] = boundary_shape(rng, boundary);
  }
  return all;
}

/// A limit at which buckets of about one, two or three of the model's parameters close.
double bucket_limit_mb(Rng& rng, const Model& model) {
  std::int64_t bytes = 0;
  for (int parameters = rng.between(1, 3); parameters > 0; --parameters) {
    bytes += model.parameters[rng.below(model.parameters.size())].bytes();
  }
  return static_cast<double>(rng.percent(20) ? 1 : bytes) * 0x1p-20;
}

}  // namespace

std::vector<std::int64_t> boundary_sizes(const Subject& subject) {
  std::vector<std::int64_t> sizes;
  for (const std::int64_t constant : subject.constants()) {
    if (constant > 16 && constant <= kLongTensor) {
      sizes.insert(sizes.begin(), constant);
    }
  }
  for (const std::int64_t power : {256, 4096, 1024, 32, 64, 128, 512, 2048}) {
    if (std::ranges::count(sizes, power) == 0) {
      sizes.push_back(power);
    }
  }
  return sizes;
}

Model any_model(Rng& rng, const std::vector<std::int64_t>& boundaries) {
  const auto any_dtype = [&] {
    return rng.one_of(
        {DType::float32, DType::float32, DType::float64, DType::float16, DType::bfloat16});
  };
  const bool mixed = rng.percent(15);
  const DType usual = any_dtype();
  std::vector<Parameter> parameters;
  for (const Shape& shape : shapes(rng, boundaries)) {
    parameters.push_back(
        {fmt::format("p{}", parameters.size()), shape, mixed ? any_dtype() : usual});
  }
  Model model = Model::sequential(std::move(parameters));
  if (rng.percent(50)) {
    for (std::size_t left = model.ready_order.size(); left > 1; --left) {
      std::swap(model.ready_order[left - 1], model.ready_order[rng.below(left)]);
    }
  }
  return model;
}

DdpSettings any_ddp_settings(Rng& rng, const Model& model) {
  DdpSettings ddp;
  ddp.version = rng.percent(30) ? DdpVersion::v1_8 : DdpVersion::v2;
  if (rng.percent(70)) {
    ddp.bucket_cap_mb = bucket_limit_mb(rng, model);
    // On 1.8 the first bucket would otherwise swallow these small models whole.
    if (rng.percent(ddp.version == DdpVersion::v1_8 ? 90 : 25)) {
      ddp.first_bucket_mb = bucket_limit_mb(rng, model);
    }
  }
  ddp.static_graph = rng.percent(12);
  ddp.find_unused_parameters = rng.percent(15);
  return ddp;
}

}  // namespace gradrig
