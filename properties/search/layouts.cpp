#include "properties/search/layouts.hpp"

#include <fmt/format.h>

namespace gradrig {
namespace {

Shape matrix_shape(Dice& dice) {
  if (dice.percent(15)) {
    return {dice.between(1, 10), dice.between(1, 3), dice.between(1, 3), dice.between(1, 3)};
  }
  return {dice.between(1, 16), dice.between(1, 16)};
}

Shape any_shape(Dice& dice) {
  if (dice.percent(4)) {
    return {};
  }
  if (dice.percent(4)) {
    return dice.one_of<Shape>({{0}, {0, 3}, {3, 0}});
  }
  return dice.percent(30) ? Shape{dice.between(1, 20)} : matrix_shape(dice);
}

/// Just past a length at which indices, blocks or narrow counters are known to give out.
Shape long_shape(Dice& dice, int length) {
  const int rows = dice.one_of({1, dice.between(2, 40), length / dice.between(2, 40)});
  const int columns = (length / rows) + dice.between(1, 1 + (length / rows / 4));
  return rows == 1 ? Shape{columns} : Shape{rows, columns};
}

std::vector<Shape> shapes(Dice& dice) {
  enum class Family : std::uint8_t { mixed, vectors, matrices, twins };
  const Family family =
      dice.percent(60)
          ? Family::mixed
          : dice.one_of({Family::vectors, Family::matrices, Family::twins, Family::twins});
  std::vector<Shape> all(dice.between(1, 6), matrix_shape(dice));
  for (Shape& shape : all) {
    if (family == Family::vectors) {
      shape = {dice.between(1, 40)};
    } else if (family != Family::twins) {
      shape = family == Family::matrices ? matrix_shape(dice) : any_shape(dice);
    }
  }
  for (const auto& [length, chance] : {std::pair(256, 6.0), {2048, 3.0}, {65'536, 0.3}}) {
    if (dice.percent(chance)) {
      const int place = dice.below(all.size());
      all[place] = long_shape(dice, length);
    }
  }
  return all;
}

/// A limit at which buckets of about one, two or three of the model's parameters close.
double bucket_limit_mb(Dice& dice, const Model& model) {
  std::int64_t bytes = 0;
  for (int parameters = dice.between(1, 3); parameters > 0; --parameters) {
    bytes += model.parameters[dice.below(model.parameters.size())].bytes();
  }
  return static_cast<double>(dice.percent(20) ? 1 : bytes) * 0x1p-20;
}

}  // namespace

Model any_model(Dice& dice) {
  const auto any_dtype = [&] {
    return dice.one_of(
        {DType::float32, DType::float32, DType::float64, DType::float16, DType::bfloat16});
  };
  const bool mixed = dice.percent(15);
  const DType usual = any_dtype();
  std::vector<Parameter> parameters;
  for (const Shape& shape : shapes(dice)) {
    parameters.push_back(
        {fmt::format("p{}", parameters.size()), shape, mixed ? any_dtype() : usual});
  }
  Model model = Model::sequential(std::move(parameters));
  if (dice.percent(50)) {
    for (std::size_t left = model.ready_order.size(); left > 1; --left) {
      std::swap(model.ready_order[left - 1], model.ready_order[dice.below(left)]);
    }
  }
  return model;
}

DdpSettings any_ddp_settings(Dice& dice, const Model& model) {
  DdpSettings ddp;
  ddp.version = dice.percent(30) ? DdpVersion::v1_8 : DdpVersion::v2;
  if (dice.percent(70)) {
    ddp.bucket_cap_mb = bucket_limit_mb(dice, model);
    // On 1.8 the first bucket would otherwise swallow these small models whole.
    if (dice.percent(ddp.version == DdpVersion::v1_8 ? 90 : 25)) {
      ddp.first_bucket_mb = bucket_limit_mb(dice, model);
    }
  }
  ddp.static_graph = dice.percent(12);
  ddp.find_unused_parameters = dice.percent(15);
  return ddp;
}

}  // namespace gradrig
