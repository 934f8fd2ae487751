#pragma once

#include "datasets/formats/safetensors.hpp"
#include "datasets/recording.hpp"
#include "sim/step/bucket_step.hpp"

// Traces in safetensors: keys ITERATION/RANK/NAME, and metadata `parameters` and `ready_order`.

namespace gradrig {

bool is_trace_key(const std::string& key);

/// The gradients stay in the file. Throws InputError.
Recording parse_trace_safetensors(const FileContents& contents);

/// Saves the first ranks and iterations of a scenario as a trace. As in DDP, a parameter that no
/// rank used gets no gradient.
class TraceWriter {
 public:
  /// `source` limits the permissions, as in OutputFile. The scenario must outlive the writer.
  TraceWriter(const std::filesystem::path& path, const std::filesystem::path& source,
              const Scenario& scenario, int ranks, int iterations);

  /// A key that is not to be saved is ignored.
  void write(const GradientKey& key, const Tensor& values);
  /// Writes rank 0's results.
  void write(const Step& step);
  /// Call once everything is written. Until then nothing appears at the path.
  void commit() { file_.commit(); }

 private:
  const Scenario& scenario_;
  int ranks_;
  int iterations_;
  SafetensorsWriter file_;
};

}  // namespace gradrig
