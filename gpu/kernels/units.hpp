#pragma once

#include <cstdint>

namespace gradrig::gpu {

/// One of PowerSGD's units, in a table on the device. So one launch serves a whole bucket.
struct DeviceUnit {
  void* residual;  ///< Null without error feedback.
  void* kept_q;
  std::int64_t number;
  std::int64_t size;
  /// A unit that is sent whole has rank 0, and is cut into rows, of which the last may be short.
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t rank;
  std::int64_t offset;       ///< In the bucket.
  std::int64_t owed_offset;  ///< In the buffer of what the rank owes.
  std::int64_t p_offset;
  std::int64_t q_offset;
  std::int64_t lanes;  ///< The threads that share a row: a power of two, up to a warp.
  std::int64_t first_warp;

  bool operator==(const DeviceUnit&) const = default;
};

/// The matrices come first.
struct DeviceUnits {
  const DeviceUnit* table = nullptr;
  int count = 0;
  int matrices = 0;
  std::int64_t warps = 0;
  /// The most rows of any P, and of any Q.
  std::int64_t longest_p = 0;
  std::int64_t longest_q = 0;
};

}  // namespace gradrig::gpu
