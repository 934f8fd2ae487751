#include "properties/bugs/catalogue.hpp"

#include "properties/bugs/entries.hpp"
#include "properties/cases/case.hpp"
#include "reference/registry.hpp"
#include "sim/base/text.hpp"
#include "sim/subject/hook_subject.hpp"
#include "sim/subject/installation.hpp"

namespace gradrig::bugs {
namespace {

/// The options that switch the fault on become defaults, which generated cases leave alone.
Compressor variant(const Bug& bug) {
  Compressor compressor = find_named("hook", bug.base, reference::compressors());
  compressor.name = bug.faulty_hook();
  compressor.summary = bug.summary;
  // Drop the formula check: a user's compressor has none, and it would fail on state names alone.
  compressor.contract = [contract = compressor.contract](const BucketInfo& info) {
    Guarantees guarantees = contract(info);
    guarantees.formula = nullptr;
    return guarantees;
  };
  for (Option& option : compressor.options) {
    if (const auto fixed = bug.options.find(option.name); fixed != bug.options.end()) {
      option.fallback = fixed->second;
      option.samples.clear();
    }
  }
  return compressor;
}

}  // namespace

std::string Bug::fixed_hook() const { return Case{scenario, base, options}.full_hook(); }

const std::vector<Bug>& catalogue() {
  static const std::vector<Bug> all = [] {
    std::vector<Bug> list;
    for (const std::vector<Bug>& family : {rebuild_bugs(), numerics_bugs(), cast_bugs(),
                                           callback_bugs(), codec_bugs(), large_job_bugs()}) {
      list.insert(list.end(), family.begin(), family.end());
    }
    return list;
  }();
  return all;
}

const std::vector<Compressor>& compressors() {
  static const std::vector<Compressor> all = [] {
    std::vector<Compressor> list = reference::compressors();
    for (const Bug& bug : catalogue()) {
      list.push_back(variant(bug));
    }
    return list;
  }();
  return all;
}

const Backend& backend() {
  static const Backend extended = [] {
    Backend copy = reference::backend();
    for (const Bug& bug : catalogue()) {
      if (bug.plant) {
        copy.hooks[bug.faulty_hook()] = bug.plant(copy.hooks.at(bug.base));
      }
    }
    return copy;
  }();
  return extended;
}

Reproduction reproduce(const Bug& bug) {
  // On hardware a race shows only by chance. The emulator exposes it every time.
  const Backend& host = bug.plant ? backend() : load_backend("cuda-emulated");
  const auto run = [&](const std::string& hook) {
    return examine(bug.scenario,
                   HookSubject(host, HookSpec(hook, compressors()), {.reference = &backend()}),
                   {.keeps_residual_norms = true});
  };
  return {run(bug.faulty_hook()),
          bug.pytorch_hook.empty() ? std::nullopt : std::optional(run(bug.pytorch_hook)),
          run(bug.fixed_hook())};
}

}  // namespace gradrig::bugs
