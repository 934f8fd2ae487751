#include <fmt/format.h>

#include "properties/values/law_run.hpp"

namespace gradrig {
namespace {

/// Some steps' results for gradients of one size.
struct Response {
  double size = 0;  ///< Along the gradients, in units of the smallest that are fed.
  double cosine = 0;
};

Response response_to(const RunContext& context, const ModelValues& gradients, double scale) {
  constexpr int kSteps = 6;
  LawRun run(context, std::vector(context.scenario.ranks, scaled(gradients, scale)));
  const double squares = dot(gradients, gradients);
  Response response;
  for (int step = 0; step < kSteps; ++step) {
    const ModelValues results = run.next();
    const double along = dot(results, gradients) / kSteps;
    response.size += along / squares;
    response.cosine += along == 0 ? 0 : along / std::sqrt(squares * dot(results, results));
  }
  return response;
}

/// Gradients 16 times larger give results 16 times larger. A sign method or a clip gives the same
/// size, and a threshold gives more only until it has been passed.
void check_sizes(const RunContext& context, const ModelValues& gradients) {
  const Response small = response_to(context, gradients, 1);
  const Response middle = response_to(context, gradients, 16);
  const Response large = response_to(context, gradients, 256);
  const auto fail = [&](const Symptom& symptom) {
    throw Violation(
        symptom, {}, {},
        {fmt::format("for gradients of size 1, 16 and 256, the results have the sizes "
                     "{:.3g}, {:.3g} and {:.3g}, and the cosines {:.2f}, {:.2f} and {:.2f}",
                     small.size, middle.size, large.size, small.cosine, middle.cosine,
                     large.cosine)});
  };
  // Noise alone gives a cosine of about 0.01.
  if (middle.cosine < 0.15) {
    return;
  }
  if (large.cosine != 0 && large.cosine < middle.cosine / 4) {
    fail({"wraps", "large gradients give results that are unrelated to them"});
  }
  if (small.size > 0 && middle.size > 64 * small.size && large.size > 64 * middle.size &&
      large.size > 16 * 256) {
    fail({"grows-too-fast", "the results grow much faster than the gradients"});
  }
  if (large.size > 0 && large.size < middle.size / 4 && middle.size < small.size / 4) {
    fail({"shrinks", "larger gradients give smaller results"});
  }
}

/// A threshold, or an underflow, is passed once, and not twice in a row.
void check_small_sizes(const RunContext& context, const ModelValues& gradients) {
  const double large = response_to(context, gradients, 1).size;
  const double middle = response_to(context, gradients, 0x1p-4).size;
  const double small =
      middle > 0 && large > 64 * middle ? response_to(context, gradients, 0x1p-8).size : 0;
  if (small > 0 && middle > 64 * small) {
    throw Violation(
        {"grows-too-fast", "the results grow much faster than the gradients"}, {}, {},
        {fmt::format("for gradients of size 1/256, 1/16 and 1, the results have the sizes "
                     "{:.3g}, {:.3g} and {:.3g}",
                     small, middle, large)});
  }
}

/// A residual adds up t steps, and a momentum before it makes that t squared at most.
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
  try {
    check_sizes(context, gradients);
    check_small_sizes(context, gradients);
  } catch (const UnusableRun&) {
    return;  // Squares of such gradients need not fit float16.
  }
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
