#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "datasets/formats/csv.hpp"
#include "sim/scenario/model.hpp"

// Parses the cells of a table. Anything ambiguous throws InputError.

namespace gradrig {

/// Accepts 64, 64.0 or 6.4e1, but not 64.000, which may mean thousands. Otherwise empty.
std::optional<std::int64_t> parse_count(std::string_view text);

/// Reads the numbers of one table. Its decimal mark may be a comma.
class NumberReader {
 public:
  explicit NumberReader(const CsvTable& table) : delimiter_(table.delimiter()) {}

  /// Empty if the text is not a number. Throws once both decimal marks have been seen.
  std::optional<double> operator()(std::string_view text, int line = 0);
  /// Throws if the mark is unusual for the delimiter, and could be grouping thousands in every
  /// cell.
  void finish() const;

 private:
  char delimiter_;
  char mark_ = 0;
  bool surely_decimal_ = false;
  std::string doubt_;
};

/// Reads `64x3x7x7`, `[64, 3, 7, 7]`, `[64 3]`, `(64,)`, `torch.Size([64])`, and `[]` for a scalar.
Shape parse_shape(std::string_view text);

DType require_dtype(std::string_view text);

/// Reads the columns name, shape and dtype, which layouts and traces share.
class ParameterReader {
 public:
  explicit ParameterReader(const CsvTable& table);
  Parameter operator()(const CsvTable::Row& row);

 private:
  const CsvTable& table_;
  DType above_ = DType::float32;  ///< An empty cell may mean the dtype above, not the default.
};

/// Reads the optional column ready_order. A parameter's later rows must repeat its position.
class ReadyOrderReader {
 public:
  explicit ReadyOrderReader(const CsvTable& table);
  void operator()(const CsvTable::Row& row, const std::string& name);
  /// The names in ready order. Empty if no row gave a position.
  [[nodiscard]] std::optional<std::vector<std::string>> finish() const;

 private:
  const CsvTable& table_;
  std::map<int, std::string> names_;  ///< By position.
};

}  // namespace gradrig
