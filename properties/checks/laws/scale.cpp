#include <fmt/format.h>

#include <map>

#include "properties/values/law_run.hpp"

namespace gradrig {
namespace {

/// A quantiser with a fixed range need not handle larger gradients.
constexpr double kLargestUsualScale = 256;

/// Some steps' results for gradients of one size.
struct Response {
  double scale = 0;
  /// The results' projection on the gradients, in units of the unscaled gradients.
  double size = 0;
  double cosine = 0;
};

Response response_to(const RunContext& context, const ModelValues& gradients, double scale) {
  constexpr int kSteps = 6;
  LawRun run(context, std::vector(context.scenario.ranks, scaled(gradients, scale)));
  const double squares = dot(gradients, gradients);
  Response response{scale};
  for (int step = 0; step < kSteps; ++step) {
    const ModelValues results = run.next();
    const double along = dot(results, gradients) / kSteps;
    response.size += along / squares;
    response.cosine += along == 0 ? 0 : along / std::sqrt(squares * dot(results, results));
  }
  return response;
}

/// Gradients 16 times larger should give results 16 times larger. A sign method or a clip gives the
/// same size. A threshold or an underflow can give more, but not at both steps up in size.
void compare_sizes(const std::array<Response, 3>& responses) {
  const auto& [small, middle, large] = responses;
  const auto fail = [](const Symptom& symptom, std::span<const Response> all) {
    std::vector<std::string> lines;
    for (const auto& [scale, size, cosine] : all) {
      lines.push_back(
          fmt::format("gradients of size {:g} give results of size {:.3g}, with the cosine {:.2f}",
                      scale, size, cosine));
    }
    throw Violation(symptom, {}, {}, lines);
  };
  const bool is_telling = middle.cosine >= kTellingCosine;
  if (is_telling && large.scale <= kLargestUsualScale && large.cosine != 0 &&
      large.cosine < middle.cosine / 4) {
    fail({"wraps", "large gradients give results that are unrelated to them"}, responses);
  }
  if (is_telling && small.size > 0 && middle.size > 64 * small.size &&
      large.size > 64 * middle.size) {
    fail({"grows-too-fast", "the results grow much faster than the gradients"}, responses);
  }
  if (is_telling && large.size > 0 && large.size < middle.size / 4 &&
      middle.size < small.size / 4) {
    fail({"shrinks", "larger gradients give smaller results"}, responses);
  }
}

void check_sizes(const RunContext& context, const ModelValues& gradients) {
  std::map<double, Response> known;
  const auto at = [&](double scale) {
    return known.contains(scale) ? known[scale]
                                 : known[scale] = response_to(context, gradients, scale);
  };
  for (const double middle : {16.0, 4.0, 0x1p-4, kLargestUsualScale}) {
    try {
      compare_sizes(std::array{at(middle / 16), at(middle), at(middle * 16)});
    } catch (const UnusableRun&) {
      continue;  // Squares of such gradients need not fit float16.
    }
  }
}

/// After t steps a residual is at most t gradients, or t squared with a momentum in front of it.
void check_growth(const RunContext& context, const ModelValues& gradients) {
  LawRun run(context, std::vector(context.scenario.ranks, gradients));
  double first = 0;
  for (int step = 0; step < 40; ++step) {
    const double latest = peak(run.next());
    first = first == 0 ? latest : first;
    if (latest > 4.0 * run.steps * run.steps * std::max(first, peak(gradients))) {
      throw Violation({"diverges", "the gradients are steady, and the results grow without bound"},
                      {}, {},
                      {fmt::format("after {} steps of gradients below 2, a result is {:.3g}",
                                   run.steps, latest)});
    }
  }
}

void check_scale(const RunContext& context, Tally& tally) {
  const ModelValues gradients = even_gradients(context.scenario.model, context.scenario.seed);
  check_growth(context, gradients);
  ++tally.checked;
  check_sizes(context, gradients);
}

}  // namespace

void register_scale(std::vector<Property>& all) {
  all.push_back({.name = "scale",
                 .summary = "The results' size follows the gradients', and does not grow with time",
                 .hint = "Check that decoding undoes the scale of encoding, that integer codes "
                         "cannot wrap, and that what was sent is subtracted from the residual.",
                 .begin = law(check_scale),
                 .runs_again = true,
                 .regions = black_box_regions,
                 .takes_generated_cases = false,
                 .position = 185});
}

}  // namespace gradrig
