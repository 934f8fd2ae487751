#include "emulator/sanitize/log.hpp"

#include <fstream>
#include <nlohmann/json.hpp>

namespace gradrig {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(KernelFinding::Place, action, file, line, caller, kernel, block,
                                   thread)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(KernelFinding, kind, message, places, cause, is_warning)

namespace sanitize {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Summary, kernels, orders_by_fences)

namespace {

void append_line(const std::filesystem::path& file, const nlohmann::json& entry) {
  std::ofstream(file, std::ios::app)
      << entry.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

}  // namespace

void append_to_log(const std::filesystem::path& file, const KernelFinding& finding) {
  append_line(file, finding);
}

void append_to_log(const std::filesystem::path& file, const Summary& summary) {
  append_line(file, summary);
}

Log read_log(const std::filesystem::path& file) {
  Log log;
  std::ifstream lines(file);
  for (std::string line; std::getline(lines, line);) {
    if (const auto entry = nlohmann::json::parse(line); entry.contains("kind")) {
      log.findings.push_back(entry);
    } else {
      log.summary = entry.get<Summary>();
    }
  }
  return log;
}

}  // namespace sanitize
}  // namespace gradrig
