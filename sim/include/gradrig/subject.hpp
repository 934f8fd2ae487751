// What gradrig tests. docs/adding-a-subject.md is the guide.
#pragma once

#include <functional>
#include <gradrig/error.hpp>
#include <gradrig/step.hpp>
#include <memory>
#include <set>
#include <string>
#include <utility>

namespace gradrig {

/// What a subject's steps expose besides each parameter's gradients and results.
struct Observables {
  bool buckets = false;
  bool collectives = false;
  bool state = false;
  bool kernels = false;
  bool streams = false;  ///< The streams of PyTorch's virtual GPUs.

  [[nodiscard]] bool include(const Observables& needed) const {
    return (buckets || !needed.buckets) && (collectives || !needed.collectives) &&
           (state || !needed.state) && (kernels || !needed.kernels) && (streams || !needed.streams);
  }
};

/// The claims of a subject without a contract, as given by `--expect`.
struct Expectations {
  bool error_feedback = false;
  bool lossless = false;
  bool unbiased = false;
  bool overflow_safe = false;
  bool single_device = false;
  bool recovers = false;  ///< The part of `overflow_safe` that any loss scaler needs.
};

/// Which scenarios a subject can run, and what it lets gradrig observe.
struct Capabilities {
  enum class Speed : std::uint8_t { native, gpu, interpreted };

  Observables shows{};
  /// Whether Subject::guarantees() is the subject's own. Otherwise `expected` takes its place.
  bool has_contract = false;
  Expectations expected{};
  /// Whether the subject can simulate DDP 1.8, and any size limit for the first bucket.
  bool any_ddp = false;
  /// Kinds of event that a search includes only if the user asks for them.
  std::set<std::string> skipped_events{"resume"};
  /// Whether several runs may go on at once, on different threads.
  bool thread_safe = false;
  /// False for real processes, whose timing and rounding gradrig does not control.
  bool simulated = true;
  Speed speed = Speed::native;  ///< Sets a search's default number of cases.
  std::string kind{};           ///< A Python subject's `--kind`, unless it is a hook.
  std::string device{};         ///< A Python subject's `--device`.
};

/// How much of a step the caller needs. A run may always record more.
enum class Detail : std::uint8_t {
  bare,                ///< Like `first_rank_results`, but without guarantees.
  first_rank_results,  ///< Of the tensors, only rank 0's results.
  everything,
};

struct RunOptions {
  Detail detail = Detail::everything;
  int threads = 1;
  /// If false, a resume starts a fresh DDP but keeps the hooks alive, and does not reload them.
  bool reloads = true;
  /// Whether the run may replace DDP by a faster stand-in. A failure is then rerun without it.
  bool stand_in = false;
  bool finds_state = false;  ///< Whether RankRecord::found is wanted.
  /// Whether a codec's ranks each decode the next rank's message, in place of their own.
  bool decodes_next_rank = false;
  /// How far to advance a Python subject's step counters, just before its fourth step.
  int skipped_steps = 0;
};

/// Writes one rank's gradient of one parameter into a host tensor.
using GradientSource = std::function<void(const GradientKey&, const Tensor& gradient)>;

/// What a run is given for one iteration. Gradients are made on request, so that a large model's
/// can go straight into its buckets.
struct StepInput {
  const Scenario& scenario;
  int iteration;
  const GradientSource& write_gradient;
  /// If set, the same iteration of another run, whose gradients may be borrowed.
  const Step* twin = nullptr;

  /// A step with every parameter's gradients, and no results yet.
  [[nodiscard]] Step new_step() const;
};

/// A comparison in the subject's code that has always gone the same way, such as `numel > 2**22`.
struct Threshold {
  enum class Quantity : std::uint8_t { elements, ranks, steps };

  Quantity quantity;
  std::int64_t value;  ///< The smallest value that would take the other branch.
  std::string place;
  bool guards_results;  ///< Whether the lines behind it issue a collective or write a result.
};

/// The subject's code that no run has reached so far.
struct UnreachedCode {
  std::vector<std::string> lines{};
  std::vector<Threshold> thresholds{};
};

/// A run of one scenario, in progress.
class Run {
 public:
  virtual ~Run() = default;

  /// An exception becomes the step's fault, unless it is an InputError or a MachineError.
  virtual Step next(const StepInput& input) = 0;
  [[nodiscard]] virtual std::string transport() const { return "host"; }
  /// Replaces each rank's state. Only a subject that serves as another's reference needs it.
  virtual void load(const std::vector<RankState>& states);
};

/// A compressor with its options, and somewhere to run it.
class Subject {
 public:
  virtual ~Subject() = default;

  [[nodiscard]] virtual std::string name() const = 0;  ///< As `--hook` takes it.
  [[nodiscard]] virtual std::string backend() const = 0;
  [[nodiscard]] virtual Capabilities capabilities() const = 0;
  /// The scenario and the subject outlive the run. Throws UnsupportedError to refuse the scenario.
  [[nodiscard]] virtual std::unique_ptr<Run> start(const Scenario& scenario,
                                                   const RunOptions& options) const = 0;

  /// Throws UnsupportedError for a bucket that it refuses.
  [[nodiscard]] virtual Guarantees guarantees(const Scenario& scenario, const BucketLayout& bucket,
                                              int iteration) const;
  /// The options that the user has not set, which a search varies.
  [[nodiscard]] virtual std::vector<Option> open_options() const { return {}; }
  /// Returns the subject for `name`: this subject's name with some open options set.
  [[nodiscard]] virtual std::shared_ptr<const Subject> with_options(const std::string& name) const;
  /// Integers in the subject's options or code. A search tries sizes and run lengths near them.
  [[nodiscard]] virtual std::set<std::int64_t> constants() const { return {}; }
  /// A search aims at the thresholds, and reports the lines.
  [[nodiscard]] virtual UnreachedCode unreached() const { return {}; }
  /// A second implementation, which must compute the same steps. Null if there is none.
  [[nodiscard]] virtual std::shared_ptr<const Subject> reference() const { return nullptr; }
};

/// A subject that exposes only gradients and results. A subclass needs to implement only start().
class BlackBoxSubject : public Subject {
 public:
  explicit BlackBoxSubject(std::string name, const Expectations& expected = {})
      : name_(std::move(name)), expected_(expected) {}

  [[nodiscard]] std::string name() const override { return name_; }
  [[nodiscard]] std::string backend() const override { return "custom"; }
  [[nodiscard]] Capabilities capabilities() const override { return {.expected = expected_}; }

 private:
  std::string name_;
  Expectations expected_;
};

}  // namespace gradrig
