#pragma once

#include <span>
#include <string>

#include "cli/check_report.hpp"
#include "cli/report/report.hpp"
#include "properties/bugs/catalogue.hpp"
#include "training/training.hpp"

// Each command's page.

namespace gradrig::cli {

/// One scenario on one subject.
struct Occasion {
  const Scenario& scenario;
  const Subject& subject;
  std::string source;  ///< Where the gradients come from, in words.
};

Page run_page(const Occasion& occasion, const RunSummary& run, const ResidualHistory& residuals);
Page diff_page(const Occasion& occasion, const Diff& result);
Page train_page(const Occasion& occasion, const Training& hooked, const Training& plain,
                const ResidualHistory& residuals);
Page check_page(const CheckReport& report);
Page repro_page(std::span<const bugs::Bug> chosen, std::span<const bugs::Reproduction> results);

/// A report of `run` or `train` draws residuals if every rank can be watched at little cost.
Detail detail_for_report(const Scenario& scenario, const Subject& subject);

}  // namespace gradrig::cli
