// A real model repeats its shapes, so most cases need only a few of its parameters. A part of a
// model keeps their names, shapes, dtypes and order.
#pragma once

#include <gradrig/scenario.hpp>

namespace gradrig {

/// For each parameter of `wanted`, the vector or the matrix of `whole` that is nearest in size. It
/// has a vector and a matrix if `whole` has. Such a part is its own result, and so is `whole`.
Model part_like(const Model& wanted, const Model& whole);

/// For code that treats large tensors apart: the parameters nearest to just over 2^20 elements, and
/// the smallest.
Model large_part(const Model& whole);

/// The parameters that `part` lacks.
Model rest_of(const Model& whole, const Model& part);

/// The first parameter of each shape and dtype.
Model one_of_each_shape(const Model& whole);

}  // namespace gradrig
