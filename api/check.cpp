#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <gradrig/random.hpp>

#include "api/setup.hpp"
#include "datasets/files.hpp"
#include "properties/search/budget.hpp"
#include "properties/search/whole_model.hpp"
#include "properties/traits/traits.hpp"
#include "sim/scenario/event_type.hpp"
#include "sim/subject/memory_limit.hpp"

namespace gradrig::api {
namespace {

std::set<const Property*> named(const std::vector<std::string>& lists, const Registry& registry) {
  std::set<const Property*> chosen;
  for (const std::string& list : lists) {
    for (const std::string_view name : split(list, ',')) {
      chosen.insert(&registry.property(trim(name)));
    }
  }
  return chosen;
}

Selection selection_of(const CheckOptions& options, const Registry& registry) {
  const std::set<const Property*> only = named(options.only, registry);
  const std::set<const Property*> skip = named(options.skip, registry);
  Selection selection = registry.properties();
  std::erase_if(selection, [&](const Property* property) {
    return skip.contains(property) || (!only.empty() && !only.contains(property));
  });
  if (selection.empty()) {
    throw InputError("--only and --skip leave no property to check");
  }
  return selection;
}

/// The properties that test a black box's claims.
std::set<const Property*> claimed(const Subject& subject) {
  const Expectations expected = subject.capabilities().expected;
  std::set<const Property*> all;
  for (const auto& [is_claimed, name] : {std::pair(expected.error_feedback, "conservation"),
                                         {expected.lossless, "exactness"},
                                         {expected.unbiased, "unbiased"},
                                         {expected.overflow_safe, "overflow"},
                                         {expected.single_device, "single-device"}}) {
    if (is_claimed) {
      all.insert(&property_named(name));
    }
  }
  return all;
}

Selection required_of(const Target& target, const Loaded& loaded, const CheckOptions& options,
                      const Selection& selected) {
  std::set<const Property*> asked = named(options.only, *loaded.registry);
  const std::set<const Property*> claims = claimed(*loaded.subject);
  for (const CustomProperty& own : target.properties) {
    asked.insert(&loaded.registry->property(own.name));
  }
  // A C++ subject's claims are part of its code, and --only is the one way to check a part of them.
  const bool claims_are_flags =
      loaded.subject->capabilities().speed == Capabilities::Speed::interpreted;
  Selection required = loaded.registry->properties();
  std::erase_if(required, [&](const Property* property) {
    return std::ranges::count(selected, property) > 0
               ? !asked.contains(property) && !claims.contains(property)
               : !claims_are_flags || !claims.contains(property);
  });
  return required;
}

/// Both 0 to N - 1 and 1 to N name every shard once, since N stands for 0.
Shard shard_of(std::string_view text, std::int64_t cases) {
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
int threads_that_fit(const ScenarioOverrides& overrides, const Subject& subject, int threads) {
  Scenario typical{Model::sequential({{"typical", {256, 256}}})};
  overrides.apply(typical);
  validate(typical.model);
  double bytes = 0;
  try {
    bytes = 3 * estimated_bytes(typical, subject, Detail::everything);
    if (overrides.takes_parts) {
      require_memory(3 * estimated_bytes(whole_model_job(overrides), subject, Detail::everything));
    }
  } catch (const UnsupportedError&) {
    return threads;  // The campaign reports it.
  }
  require_memory(bytes);
  return static_cast<int>(std::clamp<double>(available_bytes() / bytes, 1, threads));
}

/// Of "hooks.py:register" the function, and of "fp16+topk:k=1" the compressor.
std::string file_stem(const Subject& subject) {
  std::string stem = subject.name();
  if (subject.capabilities().has_contract) {
    stem.resize(std::min(stem.size(), stem.find(':')));
  }
  stem.erase(0, stem.find_last_of(":/+") + 1);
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
std::string save(const Target& target, const Subject& subject, const Property& property,
                 const Counterexample& found, const CheckOptions& options, int skipped_steps) {
  const std::filesystem::path folder = options.replay_dir.value_or("gradrig-failures");
  const std::string text = counterexample_text(
      {found.smallest.full_hook(), subject.backend(), target.transport.value_or(""), property.name,
       found.failure.violation.what(), found.failure.iteration, found.smallest.scenario,
       words_of(found.smallest.subject(subject)->capabilities().expected),
       found.failure.violation.code, subject.capabilities().kind,
       std::max(skipped_steps, found.smallest.skipped_steps), subject.capabilities().device});
  std::uint64_t hash = 0;
  for (const char letter : text) {
    hash = mix(hash ^ static_cast<unsigned char>(letter));
  }
  const std::filesystem::path path =
      folder / fmt::format("{}-{}-{:08x}.json", file_stem(subject), property.name, hash >> 32U);
  if (std::error_code error; !std::filesystem::create_directories(folder, error) && error) {
    throw InputError(
        fmt::format("cannot make the folder {}: {}", quote(folder.string()), error.message()));
  }
  write_file(path, text, source_file(options.scenario));
  return path;
}

Campaign campaign_of(const Target& target, const Loaded& loaded, const CheckOptions& options,
                     Observer& observer) {
  Campaign campaign{.seed = options.scenario.seed,
                    .properties = selection_of(options, *loaded.registry),
                    .fail_fast = options.fail_fast,
                    .selective = !options.only.empty(),
                    .overrides = overrides_of(options.scenario, observer),
                    .interruption = observer.interruption};
  campaign.required = required_of(target, loaded, options, campaign.properties);
  campaign.overrides.supported = SupportedModels::of(options.supports);
  for (const std::string& list : options.skip_event) {
    for (const std::string_view kind : split(list, ',')) {
      campaign.overrides.skipped_events.insert(find_named("event", trim(kind), event_types()).name);
    }
  }
  campaign.overrides.takes_parts = can_take_parts(*loaded.subject, campaign.overrides.seeded());
  campaign.cases = options.cases.value_or(usual_cases(*loaded.subject, campaign.overrides));
  if (campaign.cases < 1) {
    throw InputError("a search needs at least 1 case");
  }
  campaign.shard = shard_of(options.shard.value_or("0/1"), campaign.cases);
  campaign.most_work =
      options.cases || options.shard ? std::nullopt : std::optional(kUsualInterpretedWork);
  campaign.threads =
      threads_that_fit(campaign.overrides, *loaded.subject, threads_of(options.scenario));
  return campaign;
}

}  // namespace

CheckResult check(const Target& target, const CheckOptions& options, Observer& observer) {
  CheckResult result{load_isolated(target, threads_of(options.scenario)), options, {}};
  const Subject& subject = *result.subject;
  require_honoured(options.scenario, subject);
  const Campaign campaign = campaign_of(target, result, options, observer);
  if (options.replay_dir) {
    require_writable(*options.replay_dir);
  }

  const auto start = std::chrono::steady_clock::now();
  {
    const Progress progress(observer, "case", campaign.shard.share_of(campaign.cases));
    result.found = run_campaign(subject, campaign, [&] { observer.advance(); });
  }
  result.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();

  for (const PropertyReport& row : result.found.properties) {
    if (!row.counterexample) {
      continue;
    }
    try {
      result.files[row.property] = save(target, subject, *row.property, *row.counterexample,
                                        options, result.found.skipped_steps);
    } catch (const std::runtime_error& error) {
      observer.note(fmt::format("gradrig: {}; choose another --replay-dir", error.what()));
    }
    if (observer.draws_residuals && subject.capabilities().shows.state &&
        !result.found.interrupted && row.property->takes_generated_cases &&
        row.counterexample->failure.violation.code != "hang") {
      const Case& smallest = row.counterexample->smallest;
      result.residuals[row.property] =
          examine(smallest.scenario, *smallest.subject(subject),
                  {.properties = {row.property}, .keeps_residual_norms = true})
              .residuals;
    }
  }
  return result;
}

}  // namespace gradrig::api
