// The options of gradrig::check. Each is the command line's flag of the same name.
#pragma once

#include <filesystem>
#include <gradrig/custom_property.hpp>
#include <gradrig/subject.hpp>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace gradrig {

/// What to test.
struct Target {
  std::optional<std::string> hook{};  ///< By default, powersgd.
  std::optional<std::string> backend{};
  std::optional<std::string> transport{};
  std::vector<std::string> plugins{};
  /// Your own subject, in place of a hook.
  std::shared_ptr<const Subject> subject{};
  /// Your own properties, which are checked beside gradrig's.
  std::vector<CustomProperty> properties{};
};

/// Such as {"resume", "2"} or {"inf", "1/0/fc.weight"}.
struct EventOption {
  std::string kind;
  std::string place;  ///< As the kind's flag takes it.
};

/// A search varies whatever is not set here.
struct ScenarioOptions {
  std::optional<std::string> trace{};
  std::optional<std::string> model{};
  std::optional<int> ranks{};
  std::optional<int> iterations{};
  std::optional<DType> dtype{};
  std::optional<Pattern> pattern{};
  std::optional<bool> steady{};
  std::vector<EventOption> events{};
  std::optional<double> bucket_cap_mb{};
  std::optional<double> first_bucket_mb{};
  std::optional<bool> static_graph{};
  std::optional<bool> find_unused_parameters{};
  std::optional<DdpVersion> ddp{};
  std::optional<Schedule> schedule{};
  std::optional<int> workers{};
  std::uint64_t seed = 0;
  std::optional<int> threads{};  ///< By default, all cores. Results never depend on it.
};

struct CheckOptions {
  std::optional<std::int64_t> cases{};
  std::vector<std::string> only{};
  std::vector<std::string> skip{};
  bool fail_fast = false;
  std::optional<std::string> shard{};  ///< Such as "1/4".
  std::optional<std::filesystem::path> replay_dir{};
  ScenarioOptions scenario{};
  std::vector<std::string> supports{};
  std::vector<std::string> skip_event{};
};

}  // namespace gradrig
