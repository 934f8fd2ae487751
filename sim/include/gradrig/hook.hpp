#pragma once

#include <gradrig/group.hpp>
#include <gradrig/layout.hpp>
#include <gradrig/options.hpp>
#include <gradrig/setup.hpp>
#include <gradrig/state.hpp>
#include <gradrig/task.hpp>

namespace gradrig {

/// What a hook sent for a range of a bucket's slots.
struct Usage {
  std::size_t first_slot = 0;
  std::size_t slots = 1;
  std::int64_t elements = 0;
  std::int64_t bytes = 0;
};

/// One rank's copy of one bucket.
class Bucket {
 public:
  Bucket(const BucketLayout& layout, Device& device) : layout(layout), device_(device) {}

  /// Working memory that lasts as long as the layout, so that a steady iteration allocates
  /// nothing. Its values are undefined.
  Tensor scratch(const std::string& name, DType dtype, std::int64_t size);

  /// Records in the state's statistics and in `usage` that the bucket was sent uncompressed, in the
  /// buffer's dtype.
  void count_whole(State& state);

  const BucketLayout& layout;
  /// The rank's gradients when the hook is called, and the result when it ends.
  Tensor buffer;
  /// Intermediate values for the contract to inspect. They are read when the iteration ends.
  ByName<Tensor> evidence;
  /// Feeds the per-parameter statistics. Only rank 0's are kept.
  std::vector<Usage> usage;
  /// Lines for the user. Rank 0's are shown.
  std::vector<std::string> log;
  /// This iteration's loss scale divided by the previous one's.
  double loss_scale_change = 1;

 private:
  Device& device_;
  ByName<Tensor> scratch_;
};

/// A DDP communication hook. Each rank has its own.
class Hook {
 public:
  virtual ~Hook() = default;

  /// Replaces the bucket's gradients by (an estimate of) their mean over the ranks.
  virtual Task reduce(Bucket& bucket, Group& group) = 0;
};

}  // namespace gradrig
