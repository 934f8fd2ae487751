#pragma once

#include <cstdint>
#include <gradrig/layout.hpp>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "datasets/files.hpp"

namespace gradrig {

/// A CSV file with a header, however it was saved: any encoding that to_utf8() takes; commas,
/// semicolons, tabs or bars; a title above the header; empty rows.
class CsvTable {
 public:
  struct Row {
    int line = 0;
    std::vector<std::string> cells;
  };

  /// The header is the first row that names all of `required`, in any case and order.
  /// Throws InputError, and adds `advice` if there is no such row. Only `most_rows` rows are read.
  CsvTable(std::string_view bytes, const std::vector<std::string>& required,
           std::string_view advice = {}, std::size_t most_rows = SIZE_MAX);

  [[nodiscard]] char delimiter() const { return delimiter_; }

  /// The columns' names, as they were written.
  [[nodiscard]] const std::vector<std::string>& columns() const { return names_; }
  [[nodiscard]] const std::vector<Row>& rows() const { return rows_; }
  /// Throws InputError if the optional column is absent and another seems meant for it, because its
  /// name is similar or because `fits` accepts all its cells.
  void reject_misnamed(std::string_view column, bool (*fits)(std::string_view) = nullptr) const;
  /// Returns a note if any named column is not among `known`. Throws InputError if a known column
  /// appears twice.
  [[nodiscard]] std::vector<std::string> notes_on_others(
      const std::vector<std::string>& known) const;
  /// Empty if the table has no such column.
  [[nodiscard]] std::string_view cell(const Row& row, std::string_view column) const;
  /// Throws InputError unless the cell is a whole number from 0 to `most`.
  [[nodiscard]] int index(const Row& row, std::string_view column, int most) const;

  /// Calls `read` on each row below the header, and puts the line in front of its InputError.
  template <typename Read>
  void for_each_row(Read read) const {
    for (const Row& row : rows_) {
      at_place("line " + std::to_string(row.line), [&] { read(row); });
    }
  }

 private:
  void require_single(std::string_view column) const;

  char delimiter_ = ',';
  int header_line_ = 1;
  std::vector<std::string> names_;
  std::vector<std::string> header_;  ///< The column_key() of each name.
  std::vector<Row> rows_;
};

/// A column's name in lower case, and without spaces, underscores, hyphens and the # of NumPy's
/// headers.
std::string column_key(std::string_view name);

}  // namespace gradrig
