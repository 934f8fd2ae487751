#pragma once

#include <string>
#include <utility>
#include <vector>

#include "properties/examine.hpp"
#include "report/markup.hpp"
#include "report/text_writer.hpp"

// The parts that the commands' pages share. A part with nothing to show is empty.

namespace gradrig::report {

using Facts = std::vector<std::pair<std::string, std::string>>;

Markup badge(Verdict verdict);
Markup card(std::string_view heading, const Markup& body, bool failed = false);
Markup titled(std::string_view heading, const Markup& body);
/// Omits facts that have no value.
Markup fact_list(const Facts& facts);
Markup table_of(const std::vector<std::string>& titles, const Markup& rows);
/// The table must have titles.
Markup table_of(const Table& table);

Facts scenario_facts(const Scenario& scenario);
/// `hint` is left out if the violation names its own.
Facts failure_facts(const Failure& failure, Schedule schedule, std::string_view hint = {});

/// The buckets and the timeline, with the parameter `culprit` marked.
Markup run_drawings(const RunSummary& run, int ranks, std::string_view culprit = {});
Markup residual_drawing(const ResidualHistory& history);
Markup bytes_drawing(const RunSummary& run);

}  // namespace gradrig::report
