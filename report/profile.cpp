#include "report/profile.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "report/html/charts.hpp"

namespace gradrig::report {
namespace {

/// Lists each new byte count with its first step, or only the range if there are many.
std::string course_of_bytes(const std::vector<StepMeasures>& steps) {
  std::vector<std::string> parts;
  double shown = -1;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (std::abs(steps[i].bytes - shown) > 0.02 * shown) {
      shown = steps[i].bytes;
      parts.push_back(
          fmt::format("{:.3g}{}", shown, i == 0 ? " of dense" : fmt::format(" from step {}", i)));
    }
  }
  const auto [least, most] = std::ranges::minmax(steps, {}, &StepMeasures::bytes);
  return parts.size() > 6 ? fmt::format("{:.3g} to {:.3g} of dense", least.bytes, most.bytes)
                          : fmt::format("{}", fmt::join(parts, ", "));
}

std::string describe_wire(const Profile& profile) {
  std::vector<std::string> parts;
  parts.reserve(profile.wire.size());
  for (const auto& [ranks, share] : profile.wire) {
    parts.push_back(parts.empty() ? fmt::format("{:.3g} of uncompressed on {} ranks", share, ranks)
                                  : fmt::format("{:.3g} on {}", share, ranks));
  }
  std::string text =
      fmt::format("{}{}", profile.is_codec ? "if all-gathered, " : "", fmt::join(parts, ", "));
  const std::optional<int> ranks = break_even_ranks(profile.wire);
  if (ranks == profile.wire.front().ranks) {
    text += "; no bytes are saved";
  } else if (ranks) {
    text += fmt::format("; no saving from {}{} ranks on",
                        ranks > profile.wire.back().ranks ? "about " : "", with_commas(*ranks));
  }
  return text;
}

std::string describe_error(const std::vector<StepMeasures>& steps) {
  const auto first =
      std::ranges::find(steps.begin(), steps.end() - 1, true, &StepMeasures::compressed);
  const auto at = [&](auto step) {
    return fmt::format("{:.2g} (cosine {:.2f}) at step {}", step->error, step->cosine,
                       step - steps.begin());
  };
  return steps.end() - first > 2 ? fmt::format("{}, {}", at(first + 1), at(steps.end() - 1))
                                 : at(first);
}

/// A gain that is still growing says nothing about the size of the momentum.
std::string describe_gain(const Profile& profile) {
  std::string text = fmt::format("{:.3g}", profile.gain);
  if (profile.gain <= 1.25) {
    return text;
  }
  return std::abs(profile.late_gain - profile.gain) < 0.1 * profile.gain
             ? fmt::format("{}, which behaves like momentum {:.2g}", text,
                           1 - (1 / profile.late_gain))
             : text + ", and has not settled";
}

std::string describe_ranges(const std::vector<SurvivingRange>& ranges) {
  std::vector<std::string> parts;
  parts.reserve(ranges.size());
  for (const auto& [ranks, least, most] : ranges) {
    parts.push_back(
        fmt::format("2^{}{} to 2^{}{} on {}", least, least == kLeastProbedPower ? " or less" : "",
                    most, most == kMostProbedPower ? " or more" : "", counted(ranks, "rank")));
  }
  return fmt::format("{}", fmt::join(parts, "; "));
}

Json steps_json(const std::vector<StepMeasures>& steps, bool shows_collectives) {
  Json object;
  for (const StepMeasures& step : steps) {
    object["error"].push_back(number(step.error));
    object["cosine"].push_back(number(step.cosine));
    if (shows_collectives) {
      object["bytes_over_dense"].push_back(step.bytes);
      object["collectives"].push_back(step.collectives);
    }
  }
  return object;
}

Series series_of(std::string name, const std::vector<StepMeasures>& steps,
                 double StepMeasures::* measure) {
  Series series{std::move(name)};
  for (const StepMeasures& step : steps) {
    series.points.emplace_back(series.points.size(), step.*measure);
  }
  return series;
}

}  // namespace

Facts profile_facts(const Profile& profile) {
  Facts facts;
  if (profile.first_step > 0) {
    facts.emplace_back("warm-up", fmt::format("{}; step 0 below is the first after it",
                                              counted(profile.first_step, "step")));
  }
  if (profile.shows_collectives) {
    facts.emplace_back("bytes",
                       fmt::format("a payload of {}; {} a step", course_of_bytes(profile.steady),
                                   counted(profile.typical().collectives, "collective")));
  }
  if (!profile.wire.empty()) {
    facts.emplace_back("wire", describe_wire(profile));
  }
  facts.emplace_back("error, fresh", describe_error(profile.fresh));
  facts.emplace_back("error, steady", describe_error(profile.steady));
  facts.emplace_back("gain", describe_gain(profile));
  if (profile.zero_entry > 0) {
    facts.emplace_back(
        "zeros", fmt::format("an entry whose gradient is always zero gets updates of up to {:.2g}",
                             profile.zero_entry));
  }
  if (!profile.ranges.empty()) {
    facts.emplace_back("range", describe_ranges(profile.ranges));
  }
  if (!profile.residuals.empty()) {
    const auto& [iteration, norms] = *profile.residuals.rbegin();
    facts.emplace_back(
        "residual",
        fmt::format(
            "at step {}, a rank's has the norm {:.3g}, and the mean {:.3g}{}",
            iteration - profile.first_step, norms.largest_of_a_rank, norms.mean,
            profile.residual_name.empty() ? "" : "; found in " + printable(profile.residual_name)));
  }
  for (const std::string& warning : profile.warnings) {
    facts.emplace_back("warning", printable(warning));
  }
  return facts;
}

Json profile_json(const Profile& profile) {
  Json object{{"ranks", profile.ranks},
              {"first_step", profile.first_step},
              {"steady", steps_json(profile.steady, profile.shows_collectives)},
              {"fresh", steps_json(profile.fresh, profile.shows_collectives)},
              {"gain", number(profile.gain)},
              {"zero_entry", number(profile.zero_entry)},
              {"range", Json::array()},
              {"correlation", Json::object()},
              {"warnings", profile.warnings}};
  for (const auto& [ranks, share] : profile.wire) {
    object["wire"].push_back({{"ranks", ranks}, {"bytes_over_uncompressed", share}});
  }
  if (const std::optional<int> ranks = break_even_ranks(profile.wire)) {
    object["break_even_ranks"] = *ranks;
  }
  for (const auto& [ranks, least, most] : profile.ranges) {
    object["range"].push_back(
        {{"ranks", ranks}, {"least", std::ldexp(1.0, least)}, {"most", std::ldexp(1.0, most)}});
  }
  for (const auto& [between, correlation] : profile.correlations) {
    object["correlation"][between] = correlation;
  }
  for (const auto& [iteration, norms] : profile.residuals) {
    object["steady"]["largest_residual"].push_back(number(norms.largest_of_a_rank));
  }
  return object;
}

Markup profile_drawings(const Profile& profile) {
  const auto chart = [&](const char* label, double StepMeasures::* measure) {
    return titled(label, draw({label,
                               "step",
                               {series_of("steady gradients", profile.steady, measure),
                                series_of("fresh gradients", profile.fresh, measure)},
                               Scale::fitted}));
  };
  return Markup(
      "{}{}{}{}",
      profile.shows_collectives ? chart("Payload, over dense", &StepMeasures::bytes) : Markup(),
      chart("Relative error", &StepMeasures::error),
      chart("Cosine with the mean gradient", &StepMeasures::cosine),
      residual_drawing(profile.residuals));
}

}  // namespace gradrig::report
