#pragma once

#include "cli/arguments.hpp"
#include "properties/search/overrides.hpp"
#include "sim/collectives/cost.hpp"
#include "sim/subject/simulation.hpp"

// What the arguments mean. Everything here throws InputError for what makes no sense.

namespace gradrig::cli {

ScenarioOverrides overrides_from(const Arguments& arguments);

/// The pins, with defaults for the rest.
Scenario scenario_from(const Arguments& arguments);

/// Where the gradients come from, in words.
std::string source_of(const Arguments& arguments);

/// Refuses an output that names an input, or another output.
void protect_inputs(const Arguments& arguments);
/// Empty unless an estimate is asked for.
std::optional<Link> link_from(const Arguments& arguments);

HookSpec hook_spec_from(const Arguments& arguments);

/// On `--backend`, or else on `usual_backend`.
Subject subject_from(const Arguments& arguments, HookSpec hook_spec,
                     std::string_view usual_backend);
/// Usually on the reference, if it has the hook, and else on the emulator.
Subject subject_from(const Arguments& arguments);

/// What a reader ignored or assumed in a file.
void log_notes(std::string_view file, const std::vector<std::string>& notes);

}  // namespace gradrig::cli
