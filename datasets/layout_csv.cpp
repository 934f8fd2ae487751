#include "datasets/layout_csv.hpp"

#include <fmt/format.h>

#include <limits>
#include <set>

#include "datasets/cells.hpp"
#include "sim/text.hpp"

namespace gradrig {

Model parse_layout_csv(std::string_view bytes) {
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
  table.reject_misnamed("ready_order");
  ParameterReader read_parameter(table);
  std::vector<Parameter> parameters;
  std::set<std::string> names;
  std::map<int, int> id_by_position;
  table.for_each_row([&](const CsvTable::Row& row) {
    const int id = static_cast<int>(parameters.size());
    const std::string& name = parameters.emplace_back(read_parameter(row)).name;
    if (!names.insert(name).second) {
      throw InputError(fmt::format("an earlier row is also named {}", quote(name)));
    }
    const bool ordered = !table.cell(row, "ready_order").empty();
    if (id > 0 && ordered == id_by_position.empty()) {
      throw InputError("ready_order must be given in every row or in none");
    }
    if (ordered) {
      const int position = table.index(row, "ready_order", std::numeric_limits<int>::max());
      if (!id_by_position.emplace(position, id).second) {
        throw InputError(fmt::format("an earlier row also has ready_order {}", position));
      }
    }
  });

  Model model = Model::sequential(std::move(parameters));
  for (auto place = model.ready_order.begin(); const auto& [position, id] : id_by_position) {
    *place++ = id;
  }
  validate(model);
  return model;
}

}  // namespace gradrig
