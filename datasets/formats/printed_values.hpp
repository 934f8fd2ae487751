#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "datasets/formats/cells.hpp"

namespace gradrig {

struct PrintedValues {
  std::vector<double> values;
  std::optional<DType> dtype;  ///< Set if the text names a dtype.
};

/// Reads numbers between spaces, or as Python prints a list, an array or a tensor. Throws
/// InputError.
PrintedValues parse_printed_values(std::string_view text, int line, NumberReader& read_number);

}  // namespace gradrig
