#include "datasets/formats/csv.hpp"

#include <csv.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <set>
#include <span>
#include <utility>

#include "datasets/formats/cells.hpp"
#include "datasets/formats/encoding.hpp"
#include "sim/base/text.hpp"
#include "sim/subject/memory_limit.hpp"

namespace gradrig {
namespace {

using Row = CsvTable::Row;

/// How far down a header is looked for.
constexpr int kMostTitleRows = 20;
constexpr std::size_t kMostCsvBytes = std::size_t{1} << 30U;
constexpr std::size_t kMostColumns = 1'000'000;

/// Removes and returns the first line of the text.
std::string_view next_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(text.size(), line.size() + 1));
  return line;
}

/// Converts to UTF-8, with "\n" for every kind of line end.
std::string decode(std::string_view bytes) {
  std::string text = to_utf8(bytes);
  constexpr std::size_t kLongestMark = 4;
  if ((text.empty() && bytes.size() > kLongestMark) || text.find('\0') != std::string::npos) {
    throw InputError(
        "this is not a text file, or it is UTF-16 with no byte-order mark; save it as CSV in "
        "UTF-8");
  }
  replace_all(text, "\uFEFF", "");
  replace_all(text, "\u00A0", " ");
  replace_all(text, "\r\n", "\n");
  replace_all(text, "\r", "\n");
  return text;
}

struct TooManyColumns : InputError {
  using InputError::InputError;
};

/// Reads the non-empty rows, without their trailing empty cells.
class RowReader {
 public:
  explicit RowReader(char delimiter) {
    csv_init(&parser_, CSV_STRICT_FINI | CSV_STRICT);
    csv_set_delim(&parser_, delimiter);
    csv_set_blk_size(&parser_, 1U << 16U);
    csv_set_space_func(&parser_, [](unsigned char letter) { return letter == ' ' ? 1 : 0; });
  }
  RowReader(const RowReader&) = delete;
  RowReader& operator=(const RowReader&) = delete;
  ~RowReader() { csv_free(&parser_); }

  /// Feeds the parser a line at a time, so that rows know their line numbers. Stops after `most`
  /// rows.
  std::vector<Row> read(std::string_view text, int first_line, std::size_t most) {
    for (int number = first_line; !text.empty() && rows_.size() < most; ++number) {
      const std::string_view line = next_line(text);
      last_line_ = number;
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

  [[nodiscard]] int last_line() const { return last_line_; }

 private:
  /// Feeds small parts, so that an oversized row is rejected before it fills the memory.
  bool feed(std::string_view text) {
    constexpr std::size_t kPart = 1U << 16U;
    for (; !text.empty(); text.remove_prefix(std::min(kPart, text.size()))) {
      const std::size_t size = std::min(kPart, text.size());
      if (csv_parse(&parser_, text.data(), size, on_cell, on_row_end, this) != size) {
        return false;
      }
      if (row_.cells.size() >= kMostColumns) {
        throw TooManyColumns(fmt::format("line {}: this is past the limit of {} cells in a row",
                                         row_.line, with_commas(kMostColumns)));
      }
    }
    return true;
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
  int last_line_ = 0;
  Row row_;
  std::vector<Row> rows_;
};

/// A row near the top of the file, as one delimiter splits it. Quotes may carry it over lines.
struct TopRow {
  char delimiter;
  int line;
  int last_line;
  std::vector<std::string> cells;

  [[nodiscard]] bool names(const std::string& column) const {
    return std::ranges::count(cells, column_key(column), column_key) > 0;
  }
  [[nodiscard]] bool holds_number() const {
    return std::ranges::any_of(
        cells, [](const std::string& cell) { return parse_number(cell).has_value(); });
  }
};

/// Empty if no row of CSV starts on the text's first line.
std::optional<TopRow> top_row(std::string_view text, int line, char delimiter) {
  try {
    RowReader reader(delimiter);
    std::vector<Row> rows = reader.read(text, line, 1);
    if (!rows.empty() && rows[0].line == line) {
      return TopRow{delimiter, line, reader.last_line(), std::move(rows[0].cells)};
    }
  } catch (const TooManyColumns&) {
    throw;
  } catch (const InputError&) {
    return std::nullopt;
  }
  return std::nullopt;
}

/// Calls `visit(row, rest)` for each top row under each delimiter, until it returns false.
template <typename Visit>
void for_each_top_row(std::string_view text, Visit visit) {
  for (int line = 1; line <= kMostTitleRows && !text.empty(); ++line, next_line(text)) {
    for (const char delimiter : {',', ';', '\t', '|'}) {
      if (std::optional<TopRow> row =
              text.starts_with('\n') ? std::nullopt : top_row(text, line, delimiter);
          row && !visit(std::move(*row), text)) {
        return;
      }
    }
  }
}

/// The likeliest header is the first of the rows with the most cells.
std::string why_no_header(std::string_view text, const std::vector<std::string>& required) {
  TopRow widest{};
  for_each_top_row(text, [&](TopRow row, std::string_view /*rest*/) {
    if (row.cells.size() > widest.cells.size()) {
      widest = std::move(row);
    }
    return true;
  });
  if (widest.cells.empty()) {
    return trim(text).empty() ? "the file is empty" : "no row names the columns";
  }
  const std::string& missing =
      *std::ranges::find_if(required, [&](const std::string& name) { return !widest.names(name); });
  return fmt::format("there is no column {}{} among {}", quote(missing),
                     printable(suggestion(missing, widest.cells)),
                     quote(fmt::format("{}", fmt::join(widest.cells, ", "))));
}

/// Finds the first row that names every required column. If only one is required, a title may
/// contain it too, so a later row wins unless rows of numbers show that the data has begun.
std::optional<TopRow> find_header(std::string_view text, const std::vector<std::string>& required) {
  std::optional<TopRow> header;
  int rows_of_numbers = 0;
  const auto replaces = [&](const TopRow& row, const TopRow& first, std::string_view rest) {
    if (row.delimiter != first.delimiter) {
      return top_row(rest, row.line, first.delimiter).value_or(TopRow{}).cells.size() <= 1;
    }
    return row.cells.size() > first.cells.size() || (rows_of_numbers == 0 && !row.holds_number());
  };
  for_each_top_row(text, [&](TopRow row, std::string_view rest) {
    if (header && row.line <= header->last_line) {
      return true;
    }
    if (std::ranges::all_of(required, [&](const std::string& name) { return row.names(name); }) &&
        (!header || replaces(row, *header, rest))) {
      header = std::move(row);
      rows_of_numbers = 0;
      return required.size() == 1;
    }
    rows_of_numbers += header && row.delimiter == header->delimiter && row.holds_number() ? 1 : 0;
    return rows_of_numbers < 2;
  });
  return header;
}

void require_room(double bytes) {
  if (const double available = available_bytes(); bytes > available) {
    throw MachineError(fmt::format(
        "reading this CSV file needs about {} of memory, and the limit here is {}; use a smaller "
        "file, or safetensors for a trace",
        byte_size(bytes), byte_size(available)));
  }
}

/// Estimates the rows' memory from their number and their delimiters.
double table_bytes(std::string_view text, char delimiter, std::size_t most_rows) {
  constexpr double kPerCell = 48;
  constexpr double kPerRow = 96;
  double bytes = 0;
  for (std::size_t rows = 0; !text.empty() && rows < most_rows;) {
    if (const std::string_view line = next_line(text); !line.empty()) {
      const auto cells = std::min<std::size_t>(std::ranges::count(line, delimiter), kMostColumns);
      bytes += kPerRow + (kPerCell * static_cast<double>(cells));
      ++rows;
    }
  }
  return bytes;
}

/// Rejoins a shape that its commas have split, since programs seldom quote `torch.Size([10, 64])`.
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
  const auto size = static_cast<double>(bytes.size());
  if (bytes.size() > kMostCsvBytes) {
    throw InputError(fmt::format("the file has {}, and the limit for CSV is {}", byte_size(size),
                                 byte_size(kMostCsvBytes)));
  }
  // Room for the file, four bytes a letter while decoding, and two copies of the text.
  require_room(7 * size);
  const std::string text = decode(bytes);
  std::optional<TopRow> header = find_header(text, required);
  if (!header) {
    throw InputError(fmt::format("{}; it needs a header row with the columns {}{}",
                                 why_no_header(text, required), fmt::join(required, ", "), advice));
  }
  delimiter_ = header->delimiter;
  header_line_ = header->line;
  header_ = names_ = std::move(header->cells);
  std::ranges::transform(header_, header_.begin(), column_key);
  std::string_view below = text;
  for (int line = 0; line < header->last_line; ++line) {
    next_line(below);
  }
  require_room((2 * size) + table_bytes(below, delimiter_, most_rows));
  for (const std::string& column : required) {
    require_single(column);
  }
  rows_ = RowReader(delimiter_).read(below, header->last_line + 1, most_rows);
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
  std::erase_if(key, [](char letter) {
    return std::string_view(" \n_-").find(letter) != std::string_view::npos;
  });
  key.erase(0, key.size() > 1 && key.front() == '#' ? 1 : 0);
  return key;
}

}  // namespace gradrig
