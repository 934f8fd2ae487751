#include "datasets/csv.hpp"

#include <csv.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <iconv.h>

#include <algorithm>
#include <array>
#include <set>
#include <span>
#include <utility>

#include "datasets/cells.hpp"
#include "sim/text.hpp"

namespace gradrig {
namespace {

using Row = CsvTable::Row;

/// How far down a header is looked for.
constexpr int kMostTitleRows = 20;

std::optional<std::string> to_utf8(std::string_view bytes, const char* encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<std::intptr_t>(converter) == -1) {
    throw MachineError(fmt::format("this system cannot convert text from {}", encoding));
  }
  std::string text;
  text.reserve(bytes.size());
  char* in = const_cast<char*>(bytes.data());
  std::size_t in_left = bytes.size();
  std::array<char, 1U << 14U> block{};
  for (bool moving = true; moving && in_left > 0;) {
    char* out = block.data();
    std::size_t out_left = block.size();
    iconv(converter, &in, &in_left, &out, &out_left);
    text.append(block.data(), out);
    moving = out != block.data();
  }
  iconv_close(converter);
  return in_left == 0 ? std::optional(std::move(text)) : std::nullopt;
}

/// Takes the first line off the text.
std::string_view next_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(text.size(), line.size() + 1));
  return line;
}

/// UTF-8, with "\n" for every kind of line end.
std::string decode(std::string_view bytes) {
  std::optional<std::string> text;
  if (bytes.starts_with("\xFF\xFE") || (bytes.size() > 1 && bytes[1] == '\0')) {
    text = to_utf8(bytes, "UTF-16LE");
  } else if (bytes.starts_with("\xFE\xFF") || bytes.starts_with('\0')) {
    text = to_utf8(bytes, "UTF-16BE");
  } else {
    text = to_utf8(bytes, "UTF-8");
    text = text ? text : to_utf8(bytes, "WINDOWS-1252");
  }
  if (!text || text->find('\0') != std::string::npos) {
    throw InputError("this is not a text file; save it as CSV in UTF-8");
  }
  replace_all(*text, "\uFEFF", "");
  replace_all(*text, "\u00A0", " ");
  replace_all(*text, "\r\n", "\n");
  replace_all(*text, "\r", "\n");
  return std::move(*text);
}

/// The rows that hold anything, without their empty last cells.
class RowReader {
 public:
  explicit RowReader(char delimiter) {
    csv_init(&parser_, CSV_STRICT_FINI | CSV_STRICT);
    csv_set_delim(&parser_, delimiter);
    csv_set_space_func(&parser_, [](unsigned char letter) { return letter == ' ' ? 1 : 0; });
  }
  RowReader(const RowReader&) = delete;
  RowReader& operator=(const RowReader&) = delete;
  ~RowReader() { csv_free(&parser_); }

  /// It is fed a line at a time, which is how rows learn their line numbers. It stops
  /// once it has `most` rows.
  std::vector<Row> read(std::string_view text, int first_line, std::size_t most) {
    for (int number = first_line; !text.empty() && rows_.size() < most; ++number) {
      const std::string_view line = next_line(text);
      row_.line = row_.line == 0 && !trim(line).empty() ? number : row_.line;
      if (!feed(line) || !feed("\n")) {
        throw InputError(fmt::format(
            "line {}: a quote is out of place; quote the whole cell, and double the quotes in it",
            number));
      }
    }
    if (csv_fini(&parser_, on_cell, on_row_end, this) != 0) {
      throw InputError(fmt::format("line {}: a quote is never closed", row_.line));
    }
    return std::move(rows_);
  }

 private:
  bool feed(std::string_view text) {
    return csv_parse(&parser_, text.data(), text.size(), on_cell, on_row_end, this) == text.size();
  }

  static void on_cell(void* text, std::size_t size, void* self) {
    const std::string_view cell(static_cast<const char*>(text), size);
    static_cast<RowReader*>(self)->row_.cells.emplace_back(trim(cell));
  }

  static void on_row_end(int /*terminator*/, void* self) {
    auto& reader = *static_cast<RowReader*>(self);
    Row row = std::exchange(reader.row_, {});
    while (!row.cells.empty() && row.cells.back().empty()) {
      row.cells.pop_back();
    }
    if (!row.cells.empty()) {
      row.cells.shrink_to_fit();
      reader.rows_.push_back(std::move(row));
    }
  }

  csv_parser parser_{};
  Row row_;
  std::vector<Row> rows_;
};

/// The line's cells. Empty if it is not a row of CSV.
std::vector<std::string> as_header(std::string_view line, char delimiter) {
  try {
    std::vector<Row> rows = RowReader(delimiter).read(line, 1, 1);
    return rows.empty() ? std::vector<std::string>{} : rows[0].cells;
  } catch (const InputError&) {
    return {};
  }
}

constexpr std::string_view kDelimiters = ",;\t|";

/// The likeliest header is the first of the rows with the most cells.
std::string why_no_header(std::string_view text, const std::vector<std::string>& required) {
  std::vector<std::string> widest;
  for (int line = 0; line < kMostTitleRows; ++line) {
    for (const std::string_view row = next_line(text); const char delimiter : kDelimiters) {
      if (std::vector<std::string> cells = as_header(row, delimiter);
          cells.size() > widest.size()) {
        widest = std::move(cells);
      }
    }
  }
  if (widest.empty()) {
    return trim(text).empty() ? "the file is empty" : "no row names the columns";
  }
  const auto missing = std::ranges::find_if(required, [&](const std::string& name) {
    return std::ranges::count(widest, column_key(name), column_key) == 0;
  });
  return fmt::format("there is no column {}{} among {}", quote(*missing),
                     printable(suggestion(*missing, widest)),
                     quote(fmt::format("{}", fmt::join(widest, ", "))));
}

/// A program that prints `torch.Size([10, 64])` into a row seldom quotes it.
void rejoin_shapes(std::vector<std::string>& cells) {
  const auto is_open = [](const std::string& cell) {
    const std::size_t last = cell.find_last_not_of("0123456789, ");
    return last != std::string::npos && last + 1 < cell.size() &&
           (cell[last] == '(' || cell[last] == '[');
  };
  const auto is_length = [](const std::string& cell) { return parse_integer(cell).has_value(); };
  const auto open = std::ranges::find_if(cells, is_open);
  const auto close =
      open == cells.end() ? open : std::find_if_not(open + 1, cells.end(), is_length);
  if (close != cells.end() && !close->empty() &&
      close->find_first_not_of("0123456789])") == std::string::npos) {
    *open = fmt::format("{}", fmt::join(open, close + 1, ","));
    cells.erase(open + 1, close + 1);
  }
}

}  // namespace

CsvTable::CsvTable(std::string_view bytes, const std::vector<std::string>& required,
                   std::string_view advice, std::size_t most_rows) {
  const std::string text = decode(bytes);
  const auto is_header = [&](std::string_view line) {
    return std::ranges::any_of(kDelimiters, [&](char delimiter) {
      delimiter_ = delimiter;
      header_ = names_ = as_header(line, delimiter);
      std::ranges::transform(header_, header_.begin(), column_key);
      return std::ranges::all_of(required, [&](const std::string& name) {
        return std::ranges::count(header_, column_key(name)) > 0;
      });
    });
  };
  std::string_view below = text;

  while (header_line_ <= kMostTitleRows && !is_header(next_line(below))) {
    ++header_line_;
  }
  if (header_line_ > kMostTitleRows) {
    throw InputError(fmt::format("{}; it needs a header row with the columns {}{}",
                                 why_no_header(text, required), fmt::join(required, ", "), advice));
  }
  for (const std::string& column : required) {
    require_single(column);
  }
  rows_ = RowReader(delimiter_).read(below, header_line_ + 1, most_rows);
  if (delimiter_ == ',') {
    std::ranges::for_each(rows_, rejoin_shapes, &Row::cells);
  }
  for_each_row([&](const Row& row) {
    if (row.cells.size() > header_.size()) {
      throw InputError(fmt::format("{} under a header of {}; put quotes round a cell that holds {}",
                                   counted(std::ssize(row.cells), "cell"), header_.size(),
                                   quote({&delimiter_, 1})));
    }
  });
}

void CsvTable::reject_misnamed(std::string_view column, bool (*fits)(std::string_view)) const {
  const std::string key = column_key(column);
  if (std::ranges::count(header_, key) > 0) {
    return;
  }
  for (std::size_t place = 0; place < header_.size() && !rows_.empty(); ++place) {
    const auto fitting = [&](const Row& row) {
      return place < row.cells.size() && fits(row.cells[place]);
    };
    if (fits == nullptr ? !suggestion(header_[place], {key}).empty() ||
                              header_[place].starts_with(key.substr(0, 5))
                        : std::ranges::all_of(rows_, fitting)) {
      throw InputError(
          fmt::format("line {}: the column {} would be ignored; name it {}, or remove it",
                      header_line_, quote(names_[place]), column));
    }
  }
}

void CsvTable::require_single(std::string_view column) const {
  if (std::ranges::count(header_, column_key(column)) > 1) {
    throw InputError(
        fmt::format("line {}: two columns are named {}; keep one", header_line_, column));
  }
}

std::vector<std::string> CsvTable::notes_on_others(const std::vector<std::string>& known) const {
  constexpr std::size_t kMostNamed = 8;
  std::set<std::string> keys{""};
  for (const std::string& column : known) {
    require_single(column);
    keys.insert(column_key(column));
  }
  std::vector<std::string> notes;
  for (std::size_t place = 0; place < header_.size() && notes.size() < kMostNamed; ++place) {
    if (!keys.contains(header_[place])) {
      notes.push_back(fmt::format("column {} is ignored", quote(names_[place])));
    }
  }
  return notes;
}

std::string_view CsvTable::cell(const Row& row, std::string_view column) const {
  const std::string key = column_key(column);
  const std::size_t place = std::ranges::find(header_, key) - header_.begin();
  return place < row.cells.size() ? std::string_view(row.cells[place]) : "";
}

int CsvTable::index(const Row& row, std::string_view column, int most) const {
  const auto value = parse_count(cell(row, column));
  if (!value || *value > most) {
    throw InputError(fmt::format("{} is {}, but must be a whole number from 0 to {}", column,
                                 quote(cell(row, column)), with_commas(most)));
  }
  return static_cast<int>(*value);
}

// "Ready Order", "ready-order" and "readyOrder" are all the column ready_order.
std::string column_key(std::string_view name) {
  std::string key = lowercase(name);
  std::erase_if(key, [](char letter) { return letter == ' ' || letter == '_' || letter == '-'; });
  key.erase(0, key.size() > 1 && key.front() == '#' ? 1 : 0);
  return key;
}

}  // namespace gradrig
