#include "emulator/execution/undefined.hpp"

#include "emulator/detector/accesses.hpp"
#include "emulator/detector/findings.hpp"
#include "emulator/detector/races.hpp"
#include "emulator/execution/write_log.hpp"

namespace gradrig::emulator {
namespace {

constexpr std::uint64_t kUsualBits = UINT64_MAX;
/// Large, large and negative, and zero in every type. One of them changes any max, min or sum.
constexpr std::array<std::uint64_t, 3> kOtherBits{0x7B7B7B7B7B7B7B7B, 0xFBFBFBFBFBFBFBFB, 0};

}  // namespace

std::uint64_t UndefinedValues::give(const Thread& thread, const void* pc, const char* reason) {
  if (running.is_trial) {
    return trial_.pc == nullptr || trial_.pc == pc ? trial_.bits : kUsualBits;
  }
  running.may_be_undefined = true;
  if (std::ranges::count(sources_, pc, &Source::pc) == 0) {
    sources_.push_back({pc, thread.rank, reason});
  }
  return kUsualBits;
}

std::optional<KernelFinding::Place> UndefinedValues::run_trial(Block& block, std::uint64_t seed,
                                                               Trial trial) {
  constexpr int kMostTurns = 64;
  trial_ = trial;
  const Running real = running;
  const std::vector<std::byte> written = real.writes->values();
  real.writes->undo();

  WriteLog writes;
  running.is_trial = true;
  running.writes = &writes;
  forget_windows();
  running.shared->load({});
  block.start(block.clock.block, seed);
  bool finished = false;
  for (int turn = 0; turn < kMostTurns && !finished; ++turn) {
    finished = block.run();
  }
  block.abandon();
  const bool is_void = running.is_trial_void;
  const bool has_crashed = !finished || running.is_aborted;

  const WriteLog::Entry* changed = real.writes->first_unlike(written);
  const std::vector<std::byte> written_now = writes.values();
  writes.undo();
  real.writes->redo();
  changed = changed != nullptr ? changed : writes.first_unlike(written_now);
  running = real;
  forget_windows();

  if (is_void || (!has_crashed && changed == nullptr)) {
    return std::nullopt;
  }
  return has_crashed ? KernelFinding::Place{}
                     : place_in(history().running(), history().now(), changed->thread, "write",
                                site(changed->site).pc);
}

void UndefinedValues::follow(Block& block, std::uint64_t seed) {
  for (const std::uint64_t bits : kOtherBits) {
    std::optional<KernelFinding::Place> write = run_trial(block, seed, {nullptr, bits});
    if (!write) {
      continue;
    }
    // Skip a block that does not repeat exactly, such as one that reads the clock.
    if (run_trial(block, seed, {nullptr, kUsualBits})) {
      return;
    }
    const auto alone = std::ranges::find_if(sources_, [&](const Source& each) {
      return sources_.size() == 1 || run_trial(block, seed, {each.pc, bits});
    });
    const Source& source = alone == sources_.end() ? sources_.front() : *alone;
    KernelFinding finding{
        "undefined-value",
        write->action.empty() ? "an undefined value decides whether a kernel crashes"
                              : "an undefined value reaches memory",
        {place_in(history().running(), history().now(), source.thread, "arises", source.pc)},
        source.reason};
    if (!write->action.empty()) {
      finding.places.push_back(*std::move(write));
    }
    return report(std::move(finding));
  }
}

}  // namespace gradrig::emulator

std::uint64_t gradrig::builtins::undefined_bits(const char* reason) {
  const emulator::Running& now = emulator::running;
  return now.undefined->give(*now.thread, __builtin_return_address(0), reason);
}
