#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <gradrig/random.hpp>

#include "cli/arguments.hpp"
#include "cli/backends.hpp"
#include "cli/check_report.hpp"
#include "cli/embedding.hpp"
#include "cli/progress.hpp"
#include "cli/report/pages.hpp"
#include "cli/setup.hpp"
#include "cli/signals.hpp"
#include "cli/terminal.hpp"
#include "datasets/formats/counterexample.hpp"
#include "sim/subject/memory_limit.hpp"

namespace gradrig::cli {
namespace {

Selection selection_from(const Arguments& arguments) {
  const auto named = [](const std::vector<std::string>& lists) {
    std::set<const Property*> chosen;
    for (const std::string& list : lists) {
      for (const std::string_view name : split(list, ',')) {
        chosen.insert(&property_named(trim(name)));
      }
    }
    return chosen;
  };
  const std::set<const Property*> only = named(arguments.only);
  const std::set<const Property*> skip = named(arguments.skip);
  Selection selection = all_properties();
  std::erase_if(selection, [&](const Property* property) {
    return skip.contains(property) || (!only.empty() && !only.contains(property));
  });
  if (selection.empty()) {
    throw InputError("--only and --skip leave no property to check");
  }
  return selection;
}

/// Both 0 to N - 1 and 1 to N name every shard once, since N stands for 0.
Shard shard_from(std::string_view text, std::int64_t cases) {
  const std::vector<std::string_view> parts = split(text, '/');
  const std::int64_t index = parse_integer(parts.front()).value_or(-1);
  const std::int64_t count = parts.size() == 2 ? parse_integer(parts.back()).value_or(0) : 0;
  if (index < 0 || count < 1 || index > count) {
    throw InputError(
        fmt::format("--shard is {}, but must be I/N with I at most N, such as 1/4", quote(text)));
  }
  if (count > cases) {
    throw InputError(
        fmt::format("--shard {} would leave a shard empty, since the search has {}; raise --cases",
                    text, counted(cases, "case")));
  }
  return {index % count, count};
}

/// A case runs up to four simulations at once.
int threads_that_fit(const ScenarioOverrides& overrides, const HookSpec& hook_spec, int threads) {
  Scenario typical{Model::sequential({{"typical", {256, 256}}})};
  overrides.apply(typical);
  validate(typical.model);
  double bytes = 0;
  try {
    bytes = 3 * estimated_bytes(typical, hook_spec, Detail::everything);
  } catch (const UnsupportedError&) {
    return threads;  // The campaign reports it.
  }
  require_memory(bytes);
  return static_cast<int>(std::clamp<double>(available_bytes() / bytes, 1, threads));
}

/// Of "hooks.py:register", the function.
std::string file_stem(const std::string& hook) {
  std::string stem = hook.substr(hook.find_last_of(":/") + 1);
  std::erase_if(stem, [](char letter) { return letter == '<' || letter == '>'; });
  return stem;
}

/// A long search should not end by losing what it found. The folder is made only if it is needed.
void require_writable(const std::string& folder) {
  std::error_code absent;
  std::filesystem::path nearest = std::filesystem::absolute(folder, absent);
  while (!std::filesystem::exists(nearest, absent) && nearest.has_relative_path()) {
    nearest = nearest.parent_path();
  }
  if (!std::filesystem::is_directory(nearest, absent) || access(nearest.c_str(), W_OK) != 0) {
    throw InputError(fmt::format("cannot write in {}; choose another --replay-dir", quote(folder)));
  }
}

/// The name follows the contents, so a new failure never replaces an old one.
std::string save(const Subject& subject, const Property& property, const Counterexample& found,
                 const Arguments& arguments) {
  const std::filesystem::path folder = arguments.replay_dir.value_or("gradrig-failures");
  const std::string text =
      counterexample_text({found.smallest.full_hook(), subject.backend.name, subject.transport,
                           std::string(property.name), found.failure.violation.what(),
                           found.failure.iteration, found.smallest.scenario, arguments.expect});
  std::uint64_t hash = 0;
  for (const char letter : text) {
    hash = mix(hash ^ static_cast<unsigned char>(letter));
  }
  const std::filesystem::path path =
      folder / fmt::format("{}-{}-{:08x}.json", file_stem(subject.hook_spec.compressor().name),
                           property.name, hash >> 32U);
  std::error_code reported_by_the_write;
  std::filesystem::create_directories(folder, reported_by_the_write);
  write_file(path, text);
  return path;
}

}  // namespace

ExitStatus check_command(const Arguments& arguments) {
  const Subject subject = subject_from(arguments);
  Campaign campaign{.seed = arguments.seed,
                    .properties = selection_from(arguments),
                    .fail_fast = arguments.fail_fast,
                    .overrides = overrides_from(arguments),
                    .reference = &open_backend("reference")};
  campaign.cases = arguments.cases.value_or(usual_cases(subject, campaign));
  campaign.shard = shard_from(arguments.shard.value_or("0/1"), campaign.cases);
  campaign.most_work =
      arguments.cases || arguments.shard ? std::nullopt : std::optional(kUsualForeignWork);
  campaign.threads = threads_that_fit(campaign.overrides, subject.hook_spec, arguments.threads);
  Junit junit(arguments.junit, "check " + subject.hook_spec.text(),
              junit_variant(subject.backend.name, arguments.variant));

  Report page(arguments.report);
  if (arguments.replay_dir) {
    require_writable(*arguments.replay_dir);
  }
  const Interruption interruption;
  campaign.interruption = &Interruption::flag();

  const auto start = std::chrono::steady_clock::now();
  CheckReport report{arguments, subject, campaign, [&] {
                       Progress progress("case", campaign.shard.share_of(campaign.cases));
                       return run_campaign(subject, campaign, [&] { progress.advance(); });
                     }()};
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;

  for (const PropertyReport& row : report.found.properties) {
    try {
      if (row.counterexample) {
        report.files[row.property] = save(subject, *row.property, *row.counterexample, arguments);
      }
    } catch (const std::runtime_error& error) {
      log_line(fmt::format("gradrig: {}; choose another --replay-dir", error.what()));
    }
  }

  const Verdict verdict = report.found.verdict();
  if (arguments.python_host != nullptr) {
    arguments.python_host->report = json_text(report.json());
  }
  if (arguments.json) {
    Json object = report.json();
    if (arguments.timing) {
      object["seconds"] = elapsed.count();
    }
    print_json(object);
  } else if (verdict != Verdict::unsupported) {
    report.print();
    if (arguments.timing) {
      print_line(fmt::format("time: {:.2f} s", elapsed.count()));
    }
  }
  if (verdict == Verdict::unsupported) {
    throw UnsupportedError(report.found.refusal);
  }
  report.add_to(junit);
  junit.write();
  if (page) {
    page.write(check_page(report));
  }
  if (report.found.interrupted) {
    return kInterrupted;
  }
  return verdict == Verdict::fail ? kFailed : kAllHeld;
}

}  // namespace gradrig::cli
