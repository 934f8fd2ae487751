#include "api/isolation/isolated_subject.hpp"

#include <atomic>
#include <thread>

#include "api/isolation/serve.hpp"
#include "api/isolation/worker.hpp"
#include "datasets/formats/step_bytes.hpp"
#include "sim/subject/forwarding_subject.hpp"
#include "sim/subject/memory_limit.hpp"

namespace gradrig::api {
namespace {

/// The timeout's multiplier until the first hang, since a hook may be waiting for a compiler. After
/// that, shrinking only has to reproduce the hang.
constexpr double kFirstHangPatience = 8;

class WorkerPool {
 public:
  WorkerPool(const Subject& subject, const Fork& fork)
      : server_(fork, [&](int socket) { serve(subject, Channel(socket)); }) {}

  std::shared_ptr<Worker> of_this_thread() {
    const std::scoped_lock lock(mutex_);
    std::shared_ptr<Worker>& worker = workers_[std::this_thread::get_id()];
    return worker = worker && worker->alive() ? worker : std::make_shared<Worker>(server_);
  }

  std::int64_t new_run() { return ++runs_; }

  const double patience = patience_seconds();
  const double memory = available_bytes();
  std::atomic<bool> has_hung = false;

 private:
  ForkServer server_;
  std::mutex mutex_;
  std::map<std::thread::id, std::shared_ptr<Worker>> workers_;
  std::atomic<std::int64_t> runs_ = 0;
};

WorkerLimits limits_for(const WorkerPool& pool, const Scenario& scenario,
                        Capabilities::Speed speed) {
  const double ranks = scenario.ranks;
  // Every rank may decode every rank's message, and an emulated kernel is slow.
  const double work = static_cast<double>(scenario.model.size()) * ranks * ranks;
  const double bytes = std::min(pool.memory / 2, 0x1p31 + (64 * work));
  if (speed == Capabilities::Speed::interpreted) {
    // Python's own watchdog names the line, so it must fire first. It waits for an import to
    // finish, however short the timeout.
    const double patience = std::max(pool.patience, 2.0);
    return {(kFirstHangPatience + 4) * patience, patience * (12 + ranks + (work / 1e6)), bytes};
  }
  return {pool.patience * (pool.has_hung ? 1 : kFirstHangPatience),
          pool.patience * (1 + (work / (speed == Capabilities::Speed::gpu ? 1e4 : 1e6))), bytes};
}

class IsolatedRun final : public Run {
 public:
  IsolatedRun(WorkerPool& pool, const WorkerLimits& limits, Message start)
      : pool_(pool), worker_(pool.of_this_thread()), limits_(limits), id_(pool.new_run()) {
    start.header.run = id_;
    try {
      transport_ = worker_->ask(std::move(start), limits_).text;
    } catch (const InputError&) {
      throw;
    } catch (const MachineError&) {
      throw;
    } catch (const std::exception&) {
      // Rethrown as the first step's fault, so that it has a case to shrink.
      failure_ = std::current_exception();
    }
  }
  IsolatedRun(const IsolatedRun&) = delete;
  IsolatedRun& operator=(const IsolatedRun&) = delete;
  ~IsolatedRun() override { worker_->tell({{Message::Kind::close, id_}}); }

  Step next(const StepInput& input) override {
    if (failure_) {
      std::rethrow_exception(failure_);
    }
    try {
      Message request{{Message::Kind::next, id_, input.iteration}, "", pack(input.new_step())};
      return unpack_step(worker_->ask(std::move(request), limits_).body);
    } catch (const FaultError& error) {
      pool_.has_hung = pool_.has_hung || error.fault.hung;
      throw;
    }
  }

  void load(const std::vector<RankState>& states) override {
    Step carrier;
    for (const RankState& state : states) {
      carrier.ranks.emplace_back().state = state;
    }
    try {
      if (!failure_) {
        worker_->ask({{Message::Kind::load, id_}, "", pack(carrier)}, limits_);
      }
    } catch (const FaultError&) {
      failure_ = std::current_exception();
    }
  }

  [[nodiscard]] std::string transport() const override { return transport_; }

 private:
  WorkerPool& pool_;
  std::shared_ptr<Worker> worker_;
  WorkerLimits limits_;
  std::int64_t id_;
  std::string transport_ = "host";
  std::exception_ptr failure_;
};

class IsolatedSubject final : public ForwardingSubject {
 public:
  IsolatedSubject(std::shared_ptr<const Subject> inner, std::shared_ptr<WorkerPool> pool,
                  bool is_reference = false)
      : ForwardingSubject(*inner),
        owner_(std::move(inner)),
        pool_(std::move(pool)),
        is_reference_(is_reference) {}

  /// Each thread has a worker, and so an emulator, of its own.
  [[nodiscard]] Capabilities capabilities() const override {
    Capabilities all = ForwardingSubject::capabilities();
    all.thread_safe = all.thread_safe || (all.shows.kernels && all.device.empty());
    return all;
  }

  [[nodiscard]] std::unique_ptr<Run> start(const Scenario& scenario,
                                           const RunOptions& options) const override {
    Message::Header header{
        .kind = Message::Kind::start, .options = options, .of_reference = is_reference_};
    header.options.threads = 1;
    return std::make_unique<IsolatedRun>(*pool_, limits_for(*pool_, scenario, capabilities().speed),
                                         Message{header, name(), pack(scenario)});
  }

  [[nodiscard]] std::shared_ptr<const Subject> with_options(
      const std::string& name) const override {
    return std::make_shared<IsolatedSubject>(owner_->with_options(name), pool_, is_reference_);
  }

  /// Only a hook's reference has the hook's name, by which the worker finds it.
  [[nodiscard]] std::shared_ptr<const Subject> reference() const override {
    const std::shared_ptr<const Subject> other = owner_->reference();
    return other && other->name() == name() ? std::make_shared<IsolatedSubject>(other, pool_, true)
                                            : other;
  }

 private:
  std::shared_ptr<const Subject> owner_;
  std::shared_ptr<WorkerPool> pool_;
  bool is_reference_;
};

}  // namespace

std::shared_ptr<const Subject> isolated(const std::shared_ptr<const Subject>& subject,
                                        const Fork& fork) {
  return std::make_shared<IsolatedSubject>(subject, std::make_shared<WorkerPool>(*subject, fork));
}

}  // namespace gradrig::api
