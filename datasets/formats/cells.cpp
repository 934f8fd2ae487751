#include "datasets/formats/cells.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <gradrig/error.hpp>
#include <limits>

#include "sim/base/dtypes.hpp"
#include "sim/base/text.hpp"

namespace gradrig {
namespace {

/// Whether the mark might group thousands, as in 1,234 or -12.500.
bool might_be_grouped(std::string_view text) {
  text.remove_prefix(text.starts_with('-') || text.starts_with('+') ? 1 : 0);
  const std::size_t mark = text.find_first_not_of("0123456789");
  return mark >= 1 && mark <= 3 && text.size() == mark + 4 && text.front() != '0' &&
         text.find_first_not_of("0123456789", mark + 1) == std::string_view::npos;
}

}  // namespace

std::optional<std::int64_t> parse_count(std::string_view text) {
  std::string plain(trim(text));
  if (plain.ends_with(",0") || lowercase(plain).find('e') != std::string::npos) {
    std::ranges::replace(plain, ',', '.');
  }
  const double count = parse_number(plain).value_or(-1);
  const bool whole = count >= 0 && count < 0x1p63 && count == std::trunc(count);
  return whole && !might_be_grouped(plain) ? std::optional(static_cast<std::int64_t>(count))
                                           : std::nullopt;
}

std::optional<double> NumberReader::operator()(std::string_view text, int line) {
  std::string plain(text);
  // "1," is an item of a list, and not a number with a decimal comma.
  if (!plain.ends_with(',')) {
    std::ranges::replace(plain, ',', '.');
  }
  const std::optional<double> number = parse_number(plain);
  const std::size_t mark = text.find_first_of(".,");
  if (!number || mark == std::string_view::npos) {
    return number;
  }
  if (mark_ == 0) {
    mark_ = text[mark];
    doubt_ = fmt::format("line {}: {} may or may not group thousands", line, quote(text));
  }
  if (mark_ != text[mark]) {
    throw InputError(
        "the values hold both points and commas, so one of them may group thousands; write one "
        "decimal mark and no grouping");
  }
  surely_decimal_ = surely_decimal_ || !might_be_grouped(text);
  return number;
}

void NumberReader::finish() const {
  if (mark_ == (delimiter_ == ';' ? '.' : ',') && !surely_decimal_) {
    throw InputError(doubt_ +
                     "; write numbers with a decimal point and no grouping, and save with commas "
                     "between the cells");
  }
}

Shape parse_shape(std::string_view text) {
  std::string lengths = lowercase(trim(text));
  bool bracketed = false;
  for (const auto& [open, close] :
       {std::pair("torch.size(", ')'), {"array(", ')'}, {"(", ')'}, {"[", ']'}}) {
    if (lengths.starts_with(open) && lengths.ends_with(close)) {
      lengths.pop_back();
      lengths = std::string(trim(lengths.substr(std::string_view(open).size())));
      bracketed = true;
    }
  }
  replace_all(lengths, "\u00D7", "x");
  replace_all(lengths, "*", "x");
  if (lengths.starts_with("np.int64(")) {
    replace_all(lengths, "np.int64(", "");
    replace_all(lengths, ")", "");
  }
  // Outside brackets, a comma or a space could also group thousands.
  const bool spaced = bracketed && lengths.find_first_of(",x") == std::string::npos;
  if (bracketed) {
    lengths.resize(lengths.size() - (lengths.ends_with(',') ? 1 : 0));
    replace_all(lengths, spaced ? " " : ",", "x");
  }
  if (!spaced && std::ranges::count(lengths, 'x') >= kMaxDimensions) {
    throw InputError(fmt::format("{} has {} dimensions; the limit is {}", quote(text),
                                 std::ranges::count(lengths, 'x') + 1, kMaxDimensions));
  }

  Shape shape;
  for (const std::string_view part : split(lengths, 'x')) {
    // 64,0 is a count only if it fills the cell. Here it may be two lengths.
    if (const auto length = parse_count(part); length && part.find(',') == std::string_view::npos) {
      shape.push_back(*length);
    } else if (!spaced || !part.empty()) {
      throw InputError(
          fmt::format("{} is not a shape; write it as 64x3x7x7, [64, 3, 7, 7] or []", quote(text)));
    }
  }
  return shape;
}

DType require_dtype(std::string_view text) {
  const auto dtype = parse_dtype(text);
  if (!dtype) {
    throw InputError(unknown_name("dtype", text, {"float64", "float32", "float16", "bfloat16"}));
  }
  return *dtype;
}

ParameterReader::ParameterReader(const CsvTable& table) : table_(table) {
  table.reject_misnamed("dtype",
                        [](std::string_view cell) { return parse_dtype(cell).has_value(); });
}

Parameter ParameterReader::operator()(const CsvTable::Row& row) {
  std::string_view name = table_.cell(row, "name");
  // Strip the apostrophe that stops a spreadsheet from treating the name as a formula.
  const std::size_t first = name.find_first_not_of('\'');
  if (first > 0 && first != std::string_view::npos &&
      std::string_view("=+-@").find(name[first]) != std::string_view::npos) {
    name.remove_prefix(1);
  }
  Parameter parameter{std::string(name), parse_shape(table_.cell(row, "shape"))};
  if (const std::string_view dtype = table_.cell(row, "dtype"); !dtype.empty()) {
    parameter.dtype = require_dtype(dtype);
  } else if (above_ != DType::float32) {
    throw InputError(fmt::format(
        "the dtype is empty, which may mean float32 or the {} above; fill it in", name_of(above_)));
  }
  above_ = parameter.dtype;
  validate(parameter);
  return parameter;
}

ReadyOrderReader::ReadyOrderReader(const CsvTable& table) : table_(table) {
  table.reject_misnamed("ready_order");
}

void ReadyOrderReader::operator()(const CsvTable::Row& row, const std::string& name) {
  const bool given = !table_.cell(row, "ready_order").empty();
  if (&row != table_.rows().data() && given == names_.empty()) {
    throw InputError("ready_order must be given in every row or in none");
  }
  if (given) {
    const int position = table_.index(row, "ready_order", std::numeric_limits<int>::max());
    if (names_.try_emplace(position, name).first->second != name) {
      throw InputError(fmt::format("an earlier row also has ready_order {}", position));
    }
  }
}

std::optional<std::vector<std::string>> ReadyOrderReader::finish() const {
  std::vector<std::string> order;
  order.reserve(names_.size());
  for (const auto& [position, name] : names_) {
    order.push_back(name);
  }
  return order.empty() ? std::nullopt : std::optional(std::move(order));
}

}  // namespace gradrig
