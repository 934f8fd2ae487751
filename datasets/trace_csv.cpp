#include "datasets/trace_csv.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "datasets/cells.hpp"
#include "sim/text.hpp"

namespace gradrig {
namespace {

std::vector<double> parse_values(std::string text, int line, NumberReader& read_number) {
  // In a list, an array or a tensor as Python prints it, commas can only separate.
  for (const std::string_view call : {"tensor(", "array("}) {
    text.erase(0, text.starts_with(call) && text.ends_with(')') ? call.size() - 1 : 0);
  }
  const std::string_view spaces =
      text.starts_with('[') || text.starts_with('(') ? "\n\t[]()," : "\n\t";
  std::ranges::replace_if(
      text, [&](char letter) { return spaces.find(letter) != std::string_view::npos; }, ' ');
  std::vector<double> values;
  for (const std::string_view word : split(text, ' ')) {
    if (const auto value = read_number(word, line)) {
      values.push_back(*value);
    } else if (!word.empty()) {
      throw InputError(fmt::format("{} is not a number; separate values by spaces", quote(word)));
    }
  }
  return values;
}

}  // namespace

Recording parse_trace_csv(std::string_view bytes) {
  const CsvTable table(bytes, {"iteration", "rank", "name", "shape", "values"});
  std::vector<std::string> notes = table.notes_on_others(
      {"iteration", "rank", "name", "shape", "values", "dtype", "ready_order"});
  RecordingBuilder builder;
  NumberReader read_number(table);
  ParameterReader read_parameter(table);
  ReadyOrderReader read_order(table);
  table.for_each_row([&](const CsvTable::Row& row) {
    const Parameter parameter = read_parameter(row);
    read_order(row, parameter.name);
    const std::vector<double> values =
        parse_values(std::string(table.cell(row, "values")), row.line, read_number);
    if (std::ssize(values) != parameter.size()) {
      throw InputError(fmt::format("the shape {} needs {}, but there are {}",
                                   shape_text(parameter.shape), counted(parameter.size(), "value"),
                                   values.size()));
    }
    for (const double value : values) {
      if (std::isfinite(value) && std::isinf(Tensor::of(parameter.dtype, {&value, 1}).peak())) {
        throw InputError(fmt::format("{} is too large for {}; write inf if that is meant", value,
                                     name_of(parameter.dtype)));
      }
    }
    builder.add(table.index(row, "iteration", std::numeric_limits<int>::max() - 1),
                table.index(row, "rank", kMaxRanks - 1), parameter,
                Tensor::of(parameter.dtype, values));
  });
  read_number.finish();
  return {builder.finish(read_order.finish()).scenario, std::move(notes)};
}

}  // namespace gradrig
