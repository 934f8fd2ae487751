#pragma once

#include <gradrig/collective.hpp>
#include <gradrig/fault.hpp>
#include <gradrig/hook.hpp>
#include <memory>
#include <span>

#include "sim/collectives/communicator.hpp"

namespace gradrig {

/// Moves the values of collectives that the scheduler has matched.
class Transport {
 public:
  virtual ~Transport() = default;

  [[nodiscard]] virtual std::string_view name() const = 0;
  /// `operands` has one entry per rank.
  virtual void execute(const Call& call, std::span<const Operands> operands) = 0;
};

/// The devices of one run and the transport between them.
class Cluster {
 public:
  virtual ~Cluster() = default;

  /// Also makes the rank's device the current one.
  virtual Device& enter(int rank) = 0;
  virtual Transport& transport() = 0;
  /// Waits for all work on all ranks, and throws if any of it failed.
  virtual void synchronize() = 0;
};

/// Where an emulator looks for races and for reads of unwritten memory.
enum class RaceDetection : std::uint8_t { every_launch, first_launches, none };

struct ClusterRequest {
  int ranks = 1;
  std::uint64_t seed = 0;
  std::string transport{};  ///< Empty for the back end's own choice.
  /// If set, the cluster holds only this process's rank, and numbers it 0.
  Communicator* peers = nullptr;
  bool checked = true;  ///< Whether anything but the first rank's results is looked at.
  RaceDetection race_detection = RaceDetection::every_launch;
};

/// Makes a hook that runs `inner` wholly in another dtype.
using CastFactory =
    std::function<std::unique_ptr<Hook>(const HookSetup&, DType, std::unique_ptr<Hook> inner)>;

class Codec;
struct CodecSpec;

/// Implementations of compressors, and somewhere to run them.
struct Backend {
  std::string name;
  ByName<HookFactory> hooks;
  CastFactory cast;
  std::function<std::unique_ptr<Cluster>(const ClusterRequest&)> connect;
  /// Makes the hook of a design, which must outlive it, from its codec.
  std::function<HookFactory(const CodecSpec&,
                            const std::function<std::unique_ptr<Codec>(const HookSetup&)>&)>
      compose{};
  /// If so, all its runs are on one thread: NCCL can deadlock if several threads use one GPU.
  bool on_gpu = false;
  /// Set if it checks its own kernels. Returns what it has found since the last call.
  std::vector<Fault> (*take_findings)() = nullptr;
  /// Codecs whose specs are in the reference's files, which a GPU module cannot see.
  ByName<std::function<std::unique_ptr<Codec>(const HookSetup&)>> codecs{};
};

/// The factory of a hook whose constructor takes a HookSetup and then `arguments`.
template <typename T, typename... Arguments>
HookFactory factory(const Arguments&... arguments) {
  return [=](const HookSetup& setup) { return std::make_unique<T>(setup, arguments...); };
}

inline HookFactory behind_cast(const CastFactory& cast, DType dtype, const HookFactory& inner) {
  return [=](const HookSetup& setup) { return cast(setup, dtype, inner(setup)); };
}

}  // namespace gradrig
