#pragma once

#include <functional>
#include <string>
#include <vector>

#include "cli/arguments.hpp"
#include "sim/subject/simulation.hpp"

namespace gradrig::cli {

/// The Python package's side of a command line: it supplies the hook, and takes the report.
class PythonHost {
 public:
  /// Makes the runs of the hook that `arguments.hook` names. Throws InputError.
  using Load =
      std::function<decltype(Foreign::start)(const Arguments& arguments, Foreign& foreign)>;

  explicit PythonHost(Load load) : load_(std::move(load)) {}

  /// A short run first shows whether the hook can run at all, and how long its warm-up is.
  Subject subject(const Arguments& arguments);

  std::string report;  ///< As `--json` prints it.
  std::string error;

 private:
  [[nodiscard]] int warm_up(const Arguments& arguments) const;

  Load load_;
  Backend backend_;
  std::vector<Compressor> compressors_;
};

inline constexpr std::string_view kPythonBackend = "python";

}  // namespace gradrig::cli
