#include "datasets/formats/safetensors.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <nlohmann/json.hpp>

#include "sim/base/text.hpp"

namespace gradrig {
namespace {

static_assert(std::endian::native == std::endian::little, "tensors are mapped as they are stored");

using nlohmann::json;

constexpr std::size_t kLengthBytes = 8;
constexpr std::uint64_t kMaxHeaderBytes = 100'000'000;
constexpr std::array<std::string_view, 4> kDTypeNames{"F64", "F32", "F16", "BF16"};

std::vector<std::int64_t> counts(const json& entry, const char* field) {
  const auto is_count = [](const json& value) {
    return value.is_number_unsigned() && std::in_range<std::int64_t>(value.get<std::uint64_t>());
  };
  const auto list = entry.find(field);
  if (list == entry.end() || !list->is_array() ||
      !std::all_of(list->begin(), list->end(), is_count)) {
    throw InputError(fmt::format("its {} is not a list of whole numbers", field));
  }
  return list->get<std::vector<std::int64_t>>();
}

SafetensorsFile::Entry parse_entry(const std::string& key, const json& entry,
                                   const FileContents& data) {
  const auto field = entry.find("dtype");
  const std::string name =
      field != entry.end() && field->is_string() ? field->get<std::string>() : "";
  const auto* const known = std::ranges::find(kDTypeNames, name);
  if (name.empty()) {
    throw InputError("it has no dtype; the file is damaged");
  }
  const std::vector<std::int64_t> range = counts(entry, "data_offsets");
  const bool floating = known != kDTypeNames.end();
  const std::int64_t bytes = range.size() == 2 ? range[1] - range[0] : -1;
  const Parameter description =
      floating
          ? Parameter{key, counts(entry, "shape"), static_cast<DType>(known - kDTypeNames.begin())}
          : Parameter{key, {std::max<std::int64_t>(bytes, 0)}, DType::uint8};
  if (floating) {
    validate(description);
  }
  if (bytes != description.bytes()) {
    throw InputError(
        fmt::format("its offsets do not span the {} that its shape needs; the file is damaged",
                    counted(description.bytes(), "byte")));
  }
  if (std::cmp_greater(range[1], data.size)) {
    throw InputError(
        "it lies past the end of the file, which has been cut short; copy or record it again");
  }
  return {description,
          Tensor({data.data, data.data.get() + range[0]}, description.dtype, description.size(),
                 Tensor::Place::host),
          floating ? "" : name};
}

/// The tensors must tile the data, as the format requires. This catches bad offsets within range.
void require_tiling(const std::vector<SafetensorsFile::Entry>& entries, const FileContents& data) {
  std::vector<std::pair<std::size_t, std::size_t>> ranges{{data.size, 0}};
  for (const auto& [description, values, other_dtype] : entries) {
    ranges.emplace_back(static_cast<std::byte*>(values.data()) - data.data.get(), values.bytes());
  }
  std::ranges::sort(ranges);
  for (std::size_t end = 0; const auto& [start, size] : ranges) {
    if (start != end) {
      throw InputError(
          fmt::format("tensors overlap or leave a gap at byte {} of the data; the file is damaged",
                      std::min(start, end)));
    }
    end += size;
  }
}

/// Handles each member of the header as it is parsed. A whole tree would need ten times the
/// header's size, and a file past a limit would be rejected only at its end.
class HeaderReader {
 public:
  HeaderReader(const FileContents& data, const SafetensorsFile::Screen& screen)
      : data_(data), screen_(screen) {}

  bool operator()(int depth, json::parse_event_t event, const json& parsed) {
    constexpr int kMostParts = 10'000;
    if (depth == 1 && event == json::parse_event_t::key) {
      key_ = parsed;
      parts_ = 0;
    } else if (key_ == "__metadata__") {
      return take_metadata(depth, event, parsed);
    } else if (++parts_ > kMostParts) {
      throw InputError(fmt::format("the header's {} is too long; the limit is {} dimensions",
                                   quote(key_), kMaxDimensions));
    } else if (depth == 1 && event != json::parse_event_t::object_start &&
               event != json::parse_event_t::array_start) {
      at_place("tensor " + quote(key_),
               [&] { screen_(file.entries.emplace_back(parse_entry(key_, parsed, data_))); });
      return false;
    }
    return true;
  }

  SafetensorsFile file;

 private:
  bool take_metadata(int depth, json::parse_event_t event, const json& parsed) {
    constexpr int kMostKeys = 1'000'000;
    if (event == json::parse_event_t::key) {
      metadata_key_ = parsed;
      if (++parts_ > kMostKeys) {
        throw InputError(
            fmt::format("the metadata is past the limit of {} keys", with_commas(kMostKeys)));
      }
    } else if (depth == 2 && parsed.is_string()) {
      file.metadata[metadata_key_] = parsed;
    } else if (depth == 2) {
      throw InputError(fmt::format("metadata {} must be a string", quote(metadata_key_)));
    }
    return true;
  }

  const FileContents& data_;
  const SafetensorsFile::Screen& screen_;
  std::string key_;
  std::string metadata_key_;
  int parts_ = 0;
};

}  // namespace

bool looks_like_safetensors(std::string_view bytes) {
  const std::size_t first = bytes.find_first_not_of(" \t\r\n", kLengthBytes);
  return first != std::string_view::npos && bytes[first] == '{' &&
         bytes.substr(5, 3) == std::string_view("\0\0\0", 3);
}

SafetensorsFile parse_safetensors(const FileContents& contents,
                                  const SafetensorsFile::Screen& screen) {
  if (!looks_like_safetensors(contents.text())) {
    throw InputError("this is not a safetensors file; write it with safetensors.torch.save_file");
  }
  std::uint64_t header_size = 0;
  std::memcpy(&header_size, contents.data.get(), kLengthBytes);
  if (header_size > kMaxHeaderBytes) {
    throw InputError(fmt::format("the header has {} bytes; the limit is 100 MB",
                                 with_commas(static_cast<std::int64_t>(header_size))));
  }
  const std::size_t data_start = kLengthBytes + header_size;
  if (data_start > contents.size) {
    throw InputError("the file ends inside its header; copy or record it again");
  }
  const FileContents data{{contents.data, contents.data.get() + data_start},
                          contents.size - data_start};
  HeaderReader reader(data, screen);
  if (!json::parse(contents.text().substr(kLengthBytes, header_size), std::ref(reader), false)
           .is_object()) {
    throw InputError("the header is not valid JSON; the file is damaged");
  }
  SafetensorsFile& file = reader.file;
  std::ranges::sort(file.entries, {},
                    [](const SafetensorsFile::Entry& entry) -> const std::string& {
                      return entry.description.name;
                    });
  require_tiling(file.entries, data);
  return std::move(file);
}

SafetensorsWriter::SafetensorsWriter(const std::filesystem::path& path,
                                     std::vector<Parameter> entries,
                                     const ByName<std::string>& metadata,
                                     const std::filesystem::path& source)
    : file_(path, source) {
  // Widest first, so that every tensor is aligned, as the Python library needs.
  std::ranges::stable_sort(entries, std::greater{},
                           [](const Parameter& entry) { return traits(entry.dtype).bytes; });
  json header{{"__metadata__", metadata}};
  for (std::size_t offset = 0; const Parameter& entry : entries) {
    offsets_[entry.name] = offset;
    header[entry.name] = {{"dtype", kDTypeNames[static_cast<std::size_t>(entry.dtype)]},
                          {"shape", entry.shape},
                          {"data_offsets", {offset, offset + entry.bytes()}}};
    offset += entry.bytes();
  }
  std::string text = header.dump();
  text.resize((text.size() + kLengthBytes - 1) / kLengthBytes * kLengthBytes, ' ');
  if (text.size() > kMaxHeaderBytes) {
    throw InputError("the output's header would pass the limit of 100 MB; run fewer iterations");
  }
  const auto length = std::bit_cast<std::array<char, kLengthBytes>>(std::uint64_t{text.size()});
  file_.write_at(0, {length.data(), length.size()});
  file_.write_at(kLengthBytes, text);
  data_start_ = kLengthBytes + text.size();
}

void SafetensorsWriter::write(std::string_view key, const Tensor& values) {
  file_.write_at(data_start_ + offsets_.at(std::string(key)),
                 {static_cast<const char*>(values.data()), values.bytes()});
}

}  // namespace gradrig
