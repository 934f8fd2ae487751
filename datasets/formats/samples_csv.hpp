#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace gradrig {

/// Labelled rows of numbers.
struct Samples {
  std::int64_t features = 0;
  std::vector<double> values;  ///< Row after row.
  std::vector<int> labels;     ///< Indices into `classes`.
  std::vector<std::string> classes;
  /// What the reader left out, for the user.
  std::vector<std::string> notes;
};

/// Every named column that holds numbers, or True and False, is a feature. Features and classes are
/// sorted by name, so the order of the columns does not matter. Throws InputError.
Samples parse_samples_csv(std::string_view bytes, const std::string& label_column);

}  // namespace gradrig
