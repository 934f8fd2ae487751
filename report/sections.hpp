#pragma once

#include "api/api.hpp"
#include "report/text_writer.hpp"

// The parts of the text that commands share.

namespace gradrig::report {

std::string painted(Verdict verdict);

/// "4 ranks, 8 iterations, DDP 2.x, ordered schedule"
std::string describe(const Scenario& scenario);

/// "inf in iteration 2, rank 1, 'w'; resume before iteration 3". Empty if nothing happens.
std::string describe_events(const Scenario& scenario);
/// "normal, steady, seed 7"
std::string describe_gradients(const Scenario& scenario);
/// "a 8x8, b 4; float32" for a small model, and its totals for a large one.
std::string describe(const Model& model);

std::string describe(const Miss& miss);
/// Where the subject runs: its back end, or virtual GPUs.
std::string place_of(const Subject& subject);
std::string describe(const Subject& subject, const RunSummary& run);
/// "48 results on cuda compared with the reference, 2 of them weakly; 0 inconclusive"
std::string describe_comparison(const Tally& tally, std::string_view backend);
/// "iteration 1, rank 0, 'w', element 3 (ordered schedule)"
std::string place_of(const Violation& violation, int iteration, Schedule schedule);

/// Rows for the model, the job and any events.
void add_scenario(Table& table, const Scenario& scenario);
/// The hook, where it runs, and what it runs on.
void print_setup(TextWriter& out, const api::Job& job, const RunSummary& run);

std::string_view why_no_rebuild(const RunSummary& run);
/// Each layout that the run had: before and after the rebuild.
void print_layouts(TextWriter& out, const RunSummary& run);

Violation as_violation(const Fault& fault);
/// What went wrong and where, indented.
void print_violation(TextWriter& out, const Violation& violation, int iteration, Schedule schedule);
/// Prints the violation under the property's name, with its usual cause, if the property failed.
void print_failure(TextWriter& out, const Finding& finding, Schedule schedule,
                   std::string_view side = {});

/// "conservation/residual-lost"
std::string code_of(const Property& property, const Violation& violation);
/// The conditions that the failure needs and their likely cause, or the property's usual cause.
std::string hint_of(const Property& property, const Counterexample& found);
/// "0.002%"
std::string percent(double share);

/// A failure with its hint, its case, and the layouts up to it.
void print_counterexample(TextWriter& out, const Property& property, const Counterexample& found);

/// Each hook's name, accuracy, gain in points, loss, bytes and saving. Plain all-reduce is first.
std::vector<std::vector<std::string>> comparison_rows(const api::TrainComparison& all);

/// Why no iteration was compressed. Empty if one was.
std::string idle_note(const RunSummary& run);

}  // namespace gradrig::report
