#include "datasets/samples_csv.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <set>

#include "datasets/cells.hpp"
#include "sim/text.hpp"

namespace gradrig {
namespace {

std::string_view cell_at(const CsvTable::Row& row, std::size_t place) {
  return place < row.cells.size() ? std::string_view(row.cells[place]) : "";
}

/// The places of the feature columns, by key and then by name.
using Columns = std::map<std::pair<std::string, std::string>, std::size_t>;

Columns feature_columns(const CsvTable& table, const std::string& label,
                        std::vector<std::string>& notes) {
  Columns places;
  for (std::size_t place = 0; place < table.columns().size(); ++place) {
    const std::string& name = table.columns()[place];
    const auto holds_number = [&](const CsvTable::Row& row) {
      return NumberReader(table)(cell_at(row, place)).has_value();
    };
    if (column_key(name) == column_key(label)) {
      continue;
    }
    // pandas writes its index with no name, and reads that back as "Unnamed: 0".
    if (name.empty() || name.starts_with("Unnamed:")) {
      notes.push_back(fmt::format("column {} has no name, and is left out", place + 1));
    } else if (std::ranges::none_of(table.rows(), holds_number)) {
      notes.push_back(fmt::format("column {} holds no numbers, and is left out", quote(name)));
    } else if (!places.emplace(std::pair(column_key(name), name), place).second) {
      throw InputError(fmt::format("two columns are named {}; rename one", quote(name)));
    }
  }
  return places;
}

/// 3, 3.0 and 3,0 are one class.
std::string class_of(const CsvTable& table, const CsvTable::Row& row, const std::string& label,
                     bool numbered) {
  const std::string_view text = table.cell(row, label);
  static const std::set<std::string> missing{"", "nan", "na", "n/a", "#n/a", "<na>", "null", "?"};
  // Among names these may be classes.
  static const std::set<std::string> missing_number{"none", "-", "--", "."};
  if (missing.contains(lowercase(text)) || (numbered && missing_number.contains(lowercase(text)))) {
    throw InputError(fmt::format("{} is {}; fill it in, or remove the row", quote(label),
                                 text.empty() ? "empty" : quote(text)));
  }
  const std::optional<double> number = NumberReader(table)(text);
  return number ? fmt::format("{}", *number) : std::string(text);
}

void note_odd_classes(Samples& samples) {
  constexpr std::size_t kMostNotes = 20;
  std::map<std::string, std::string> by_lowercase;
  for (std::size_t i = 0; i < samples.classes.size() && samples.notes.size() < kMostNotes; ++i) {
    const std::string& name = samples.classes[i];
    if (const auto [twin, is_new] = by_lowercase.try_emplace(lowercase(name), name); !is_new) {
      samples.notes.push_back(
          fmt::format("{} and {} are taken for two classes", quote(twin->second), quote(name)));
    } else if (std::ranges::count(samples.labels, static_cast<int>(i)) == 1) {
      samples.notes.push_back(
          fmt::format("the class {} has only one row; is it misspelt?", quote(name)));
    }
  }
}

}  // namespace

Samples parse_samples_csv(std::string_view bytes, const std::string& label_column) {
  const CsvTable table(bytes, {label_column},
                       "; if the labels have another name, give it as --label");
  Samples samples;
  const auto columns = feature_columns(table, label_column, samples.notes);
  if (columns.empty()) {
    throw InputError(table.rows().empty()
                         ? "there are no rows under the header"
                         : "no column but the label holds numbers, so there are no features");
  }
  samples.features = std::ssize(columns);

  NumberReader read_number(table);
  const bool numbered = std::ranges::any_of(table.rows(), [&](const CsvTable::Row& row) {
    return parse_number(table.cell(row, label_column)).has_value();
  });
  std::vector<std::string> labels;
  table.for_each_row([&](const CsvTable::Row& row) {
    for (const auto& [names, place] : columns) {
      const double value = read_number(cell_at(row, place), row.line).value_or(HUGE_VAL);
      if (std::isnan(value) || std::abs(value) > std::numeric_limits<float>::max()) {
        throw InputError(fmt::format(
            "{} is {}, but a feature must be a finite number; mend the cell, or remove the row",
            quote(names.second), quote(cell_at(row, place))));
      }
      samples.values.push_back(value);
    }
    labels.push_back(class_of(table, row, label_column, numbered));
  });

  read_number.finish();
  samples.classes = labels;
  std::ranges::sort(samples.classes);
  samples.classes.erase(std::ranges::unique(samples.classes).begin(), samples.classes.end());
  if (samples.classes.size() < 2 || 2 * samples.classes.size() > labels.size()) {
    throw InputError(
        fmt::format("{} has {} in {}; a classifier needs at least two, and several rows of each",
                    quote(label_column), counted(std::ssize(samples.classes), "distinct value"),
                    counted(std::ssize(labels), "row")));
  }
  for (const std::string& label : labels) {
    samples.labels.push_back(static_cast<int>(std::ranges::lower_bound(samples.classes, label) -
                                              samples.classes.begin()));
  }
  note_odd_classes(samples);
  return samples;
}

}  // namespace gradrig
