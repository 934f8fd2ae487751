#include "datasets/formats/samples_csv.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <gradrig/state.hpp>
#include <limits>
#include <map>
#include <set>

#include "datasets/formats/cells.hpp"
#include "sim/base/text.hpp"

namespace gradrig {
namespace {

std::string_view cell_at(const CsvTable::Row& row, std::size_t place) {
  return place < row.cells.size() ? std::string_view(row.cells[place]) : "";
}

/// pandas writes the columns of get_dummies as True and False.
std::optional<double> as_boolean(std::string_view cell) {
  const std::string word = lowercase(cell);
  return word == "true" || word == "false" ? std::optional<double>(word == "true") : std::nullopt;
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
    const auto holds_boolean = [&](const CsvTable::Row& row) {
      return as_boolean(cell_at(row, place)).has_value();
    };
    if (column_key(name) == column_key(label)) {
      continue;
    }
    // pandas writes its index with no name, and reads that back as "Unnamed: 0".
    if (name.empty() || name.starts_with("Unnamed:")) {
      notes.push_back(fmt::format("column {} has no name, and is left out", place + 1));
    } else if (std::ranges::none_of(table.rows(), holds_number) &&
               (table.rows().empty() || !std::ranges::all_of(table.rows(), holds_boolean))) {
      notes.push_back(fmt::format("column {} holds no numbers, and is left out", quote(name)));
    } else if (!places.emplace(std::pair(column_key(name), name), place).second) {
      throw InputError(fmt::format("two columns are named {}; rename one", quote(name)));
    }
  }
  return places;
}

/// 3, 3.0 and 3,0 are one class, since tools write whole numbers in all these ways. Other spellings
/// stay distinct, as the versions 3.1 and 3.10 must.
std::string class_of(std::string_view label) {
  const std::size_t mark = label.find_first_of(".,");
  if (mark == std::string_view::npos || !parse_integer(label.substr(0, mark))) {
    return std::string(label);
  }
  return std::string(label.find_first_not_of('0', mark + 1) == std::string_view::npos
                         ? label.substr(0, mark)
                         : label);
}

std::string_view label_of(const CsvTable& table, const CsvTable::Row& row, const std::string& label,
                          bool numbered) {
  const std::string_view text = table.cell(row, label);
  static const std::set<std::string> missing{"", "nan", "na", "n/a", "#n/a", "<na>", "null", "?"};
  // These mean a missing value only among numbers. Among names they may be classes.
  static const std::set<std::string> missing_number{"none", "-", "--", "."};
  if (missing.contains(lowercase(text)) || (numbered && missing_number.contains(lowercase(text)))) {
    throw InputError(fmt::format("{} is {}; fill it in, or remove the row", quote(label),
                                 text.empty() ? "empty" : quote(text)));
  }
  return text;
}

/// `spellings` holds the ways in which the file writes each class.
void note_odd_classes(const CsvTable& table, const ByName<std::set<std::string_view>>& spellings,
                      Samples& samples) {
  constexpr std::size_t kMostNotes = 20;
  std::map<std::string, std::string> by_meaning;
  for (std::size_t i = 0; i < samples.classes.size() && samples.notes.size() < kMostNotes; ++i) {
    const std::string& name = samples.classes[i];
    const std::set<std::string_view>& own = spellings.at(name);
    const std::optional<double> number = NumberReader(table)(name);
    if (const auto [twin, is_new] =
            by_meaning.try_emplace(number ? fmt::format("{}", *number) : lowercase(name), name);
        !is_new) {
      samples.notes.push_back(
          fmt::format("{} and {} are taken for two classes", quote(twin->second), quote(name)));
    } else if (own.size() > 1) {
      samples.notes.push_back(fmt::format("{} and {} are taken for one class", quote(*own.begin()),
                                          quote(*own.rbegin())));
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
  ByName<std::set<std::string_view>> spellings;
  table.for_each_row([&](const CsvTable::Row& row) {
    for (const auto& [names, place] : columns) {
      const std::optional<double> number = read_number(cell_at(row, place), row.line);
      const double value = number ? *number : as_boolean(cell_at(row, place)).value_or(HUGE_VAL);
      if (std::isnan(value) || std::abs(value) > std::numeric_limits<float>::max()) {
        throw InputError(fmt::format(
            "{} is {}, but a feature must be a finite number; mend the cell, or remove the row",
            quote(names.second), quote(cell_at(row, place))));
      }
      samples.values.push_back(value);
    }
    const std::string_view label = label_of(table, row, label_column, numbered);
    spellings[labels.emplace_back(class_of(label))].insert(label);
  });

  read_number.finish();
  for (const auto& [name, own] : spellings) {
    samples.classes.push_back(name);
  }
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
  note_odd_classes(table, spellings, samples);
  return samples;
}

}  // namespace gradrig
