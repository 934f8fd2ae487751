#include "datasets/formats/trace_csv.hpp"

#include <fmt/format.h>

#include <cmath>
#include <limits>

#include "datasets/formats/cells.hpp"
#include "datasets/formats/printed_values.hpp"
#include "sim/base/text.hpp"

namespace gradrig {

Recording parse_trace_csv(std::string_view bytes) {
  const CsvTable table(bytes, {"iteration", "rank", "name", "shape", "values"});
  std::vector<std::string> notes = table.notes_on_others(
      {"iteration", "rank", "name", "shape", "values", "dtype", "ready_order"});
  RecordingBuilder builder;
  NumberReader read_number(table);
  ParameterReader read_parameter(table);
  ReadyOrderReader read_order(table);
  table.for_each_row([&](const CsvTable::Row& row) {
    Parameter parameter = read_parameter(row);
    read_order(row, parameter.name);
    const auto [values, printed_dtype] =
        parse_printed_values(table.cell(row, "values"), row.line, read_number);
    if (printed_dtype && table.cell(row, "dtype").empty()) {
      parameter.dtype = *printed_dtype;
    }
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
