// Runs queued operations. While a kernel waits at a flag, all other streams take turns with it.
#include "emulator/detector/findings.hpp"
#include "emulator/detector/releases.hpp"
#include "emulator/execution/grid.hpp"
#include "emulator/extension.hpp"
#include "emulator/machine.hpp"
#include "emulator/memory.hpp"
#include "emulator/streams.hpp"

namespace gradrig::emulator {
namespace {

bool reached(const Mark& mark) { return !mark.stream || mark.stream->finished >= mark.position; }

Progress take_turn(Operation& operation) {
  history().begin(operation.id);
  Progress progress = Progress::done;
  const auto work = [&] {
    if (!operation.grid) {
      releases().inherit();
    }
    if (operation.launch) {
      operation.grid = operation.grid ? operation.grid : std::make_shared<Grid>(*operation.launch);
      progress = operation.grid->advance();
    } else if (operation.run) {
      operation.run();
    }
  };
  if (!attempt(std::ref(work))) {
    report_invalid_call(history().running()->call_site);
    machine().fault(machine().message);
  }
  history().pause(progress == Progress::done);
  return progress;
}

/// Gives a turn to each operation that can run.
class Round {
 public:
  Round() = default;
  Round(const Round&) = delete;
  Round& operator=(const Round&) = delete;
  ~Round() { conceal(); }

  /// Runs what the mark depends on, until something has to wait.
  void run_towards(const Mark& mark) {
    for (std::vector<Mark> goals{mark}; !goals.empty();) {
      if (reached(goals.back())) {
        goals.pop_back();
        continue;
      }
      Stream& stream = *goals.back().stream;
      Operation& next = stream.queue.front();
      while (!next.after.empty() && reached(next.after.back())) {
        next.after.pop_back();
      }
      if (!next.after.empty()) {
        goals.push_back(next.after.back());
      } else if ((next.stalled && *next.stalled) || next.round == number_) {
        return;
      } else {
        run_next(stream);
      }
    }
  }

  Progress progress = Progress::stuck;  ///< The most progress that any operation has made.
  std::shared_ptr<Grid> stuck;          ///< The first kernel that is stuck.

 private:
  void run_next(Stream& stream) {
    if (std::exchange(exposed_device_, stream.device) != stream.device) {
      conceal();
    }
    Operation& operation = stream.queue.front();
    operation.round = number_;
    const Progress made = take_turn(operation);
    progress = std::max(progress, made);
    if (made == Progress::done) {
      stream.queue.pop_front();
      ++stream.finished;
      ++machine().changes;
    } else if (made == Progress::stuck && !stuck) {
      stuck = operation.grid;
    }
  }

  std::uint64_t number_ = history().advance();
  int exposed_device_ = -1;
};

}  // namespace

bool run_until(const Mark& mark, bool blocks) {
  ThreadWait others;
  while (!reached(mark)) {
    Round round;
    round.run_towards(mark);
    if (reached(mark)) {
      break;
    }
    for (const std::shared_ptr<Stream>& stream : all_streams()) {
      round.run_towards({stream, stream->finished + stream->queue.size()});
    }
    if (round.progress >= Progress::moved) {
      continue;
    }
    conceal();
    if (!blocks) {
      return false;
    }
    const bool may_be_freed = framework() == nullptr && others.pause();
    if (round.progress == Progress::stuck && !may_be_freed && !reached(mark)) {
      if (!round.stuck) {
        return false;
      }
      round.stuck->report_deadlock();
    }
  }
  return true;
}

}  // namespace gradrig::emulator
