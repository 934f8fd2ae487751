#include "datasets/formats/layout_csv.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "datasets/formats/cells.hpp"
#include "sim/base/text.hpp"

namespace gradrig {

Model parse_layout_csv(std::string_view bytes, std::vector<std::string>* notes) {
  constexpr std::size_t kMostNotes = 20;
  constexpr std::size_t kMostLayoutBytes = std::size_t{32} << 20U;
  if (bytes.size() > kMostLayoutBytes) {
    throw InputError(fmt::format("the file has {}; the limits of a layout are {} and {} parameters",
                                 byte_size(static_cast<double>(bytes.size())),
                                 byte_size(kMostLayoutBytes), with_commas(kMaxParameters)));
  }
  const CsvTable table(bytes, {"name", "shape"}, "", kMaxParameters + 1);
  if (table.rows().size() > kMaxParameters) {
    throw InputError(fmt::format("line {}: this is past the limit of {} parameters",
                                 table.rows().back().line, with_commas(kMaxParameters)));
  }
  std::vector<std::string> noted = table.notes_on_others({"name", "shape", "dtype", "ready_order"});
  ParameterReader read_parameter(table);
  ReadyOrderReader read_order(table);
  std::vector<Parameter> parameters;
  std::map<std::string, int> ids;
  table.for_each_row([&](const CsvTable::Row& row) {
    const std::string& name = parameters.emplace_back(read_parameter(row)).name;
    if (!ids.try_emplace(name, ids.size()).second) {
      throw InputError(fmt::format("an earlier row is also named {}", quote(name)));
    }
    read_order(row, name);
    if (noted.size() < kMostNotes && (name.starts_with('#') || column_key(name) == "total")) {
      noted.push_back(
          fmt::format("line {}: {} is taken for a parameter; remove the row if it is none",
                      row.line, quote(name)));
    }
  });

  Model model = Model::sequential(std::move(parameters));
  if (const auto order = read_order.finish()) {
    std::ranges::transform(*order, model.ready_order.begin(),
                           [&](const std::string& name) { return ids.at(name); });
  }
  validate(model);
  if (notes != nullptr) {
    *notes = std::move(noted);
  }
  return model;
}

}  // namespace gradrig
