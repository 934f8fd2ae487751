#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "sim/collectives/communicator.hpp"
#include "sim/scenario/scenario.hpp"
#include "training/training.hpp"

namespace gradrig::cli {

enum ExitStatus : std::uint8_t {
  kAllHeld = 0,
  kFailed = 1,
  kBadInput = 2,
  kMachineCannot = 3,
  kInterrupted = 130,
};

class PythonHost;

/// The command line as it was typed. setup.hpp gives it its meaning.
struct Arguments {
  ExitStatus (*command)(const Arguments&) = nullptr;

  std::optional<std::string> hook;
  std::optional<std::string> backend;
  std::optional<std::string> transport;
  std::vector<std::string> plugins;

  // Under `python -m gradrig`.
  PythonHost* python_host = nullptr;
  std::vector<std::string> expect;
  bool on_gloo = false;

  Communicator* peers = nullptr;  ///< Under `run --transport mpi`.

  std::optional<std::string> trace;
  std::optional<std::string> model;
  std::optional<int> ranks;
  std::optional<int> iterations;
  std::optional<std::string> dtype;

  std::optional<std::string> pattern;
  std::optional<bool> steady;
  ByName<std::vector<std::string>> events;  ///< The values of each kind's flag.
  std::optional<double> bucket_cap_mb;
  std::optional<double> first_bucket_mb;
  std::optional<bool> static_graph;
  std::optional<bool> find_unused_parameters;
  std::optional<std::string> ddp;

  std::optional<std::string> schedule;
  std::optional<int> workers;
  std::uint64_t seed = 0;
  int threads = 1;

  bool json = false;
  bool timing = false;
  std::optional<std::string> out;

  std::optional<double> bandwidth_gbps;
  std::optional<double> latency_us;

  std::string data = "digits";
  std::string label = "label";
  TrainingSettings training;
  std::optional<int> out_iterations;

  std::optional<std::int64_t> cases;
  std::optional<std::string> shard;
  std::vector<std::string> only;
  std::vector<std::string> skip;
  bool fail_fast = false;
  std::optional<std::string> replay_dir;
  std::optional<std::string> junit;
  std::optional<std::string> report;
  std::string variant;  ///< The flags that choose the cases. They tell JUnit's tests apart.
  std::string file;
  std::string bug;
  bool all = false;
};

/// Empty if help or the version was asked for, and has been printed. Throws InputError.
std::optional<Arguments> parse_arguments(int count, const char* const* words,
                                         PythonHost* python_host);

ExitStatus check_command(const Arguments& arguments);
ExitStatus diff_command(const Arguments& arguments);
ExitStatus list_command(const Arguments& arguments);
ExitStatus replay_command(const Arguments& arguments);
ExitStatus repro_command(const Arguments& arguments);
ExitStatus run_command(const Arguments& arguments);
ExitStatus train_command(const Arguments& arguments);

}  // namespace gradrig::cli
