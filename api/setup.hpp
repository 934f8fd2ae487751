// From options to subjects and scenarios. Everything here throws InputError for what makes no
// sense.
#pragma once

#include "api/api.hpp"

namespace gradrig::api {

/// Without a back end, a hook runs on the first of `usual_backends` that has it, or else the last.
Loaded load(const Target& target,
            const std::vector<std::string>& usual_backends = {"reference", "cuda-emulated"},
            Communicator* peers = nullptr,
            RaceDetection race_detection = RaceDetection::every_launch);

/// As load(). A plugin's code runs in worker processes, unless it is on a real GPU, whose context
/// does not survive a fork. So does the emulator, if several threads are to use it.
Loaded load_isolated(const Target& target, int threads = 1);

ScenarioOverrides overrides_of(const ScenarioOptions& options, Observer& observer);

/// Refuses a flag that would have no effect on this subject.
void require_honoured(const ScenarioOptions& options, const Subject& subject);

/// The default trace is too short to reach an optimiser's first sync. Unless the options say
/// otherwise, this uses seeded gradients for that trace's model, and twice the steps that a sync
/// takes.
ScenarioOptions long_enough_for(const Subject& subject, ScenarioOptions options);

/// The options, with defaults for the rest.
Job job_of(Loaded loaded, ScenarioOptions options, Observer& observer);

int threads_of(const ScenarioOptions& options);

/// How much of each step to keep: everything, if residuals are drawn and that is cheap.
Detail detail_for(const Job& job, const Observer& observer);

/// Logs what a reader ignored or assumed in a file.
void note_file(Observer& observer, std::string_view file, const std::vector<std::string>& notes);
/// The lines that the hook logged.
void note_step(Observer& observer, const Step& step);

/// Tells the observer when work starts, and when it ends for whatever reason.
class Progress {
 public:
  Progress(Observer& observer, const std::string& unit, std::int64_t total) : observer_(observer) {
    observer.start(unit, total);
  }
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { observer_.finish(); }

 private:
  Observer& observer_;
};

}  // namespace gradrig::api
