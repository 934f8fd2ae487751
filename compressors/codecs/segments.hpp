// The exchanges in which each rank owns one segment of every unit, and takes its mean.
#pragma once

#include "compressors/codecs/bucket_context.hpp"

namespace gradrig {

/// The owners get every rank's message, and encode their means again for all.
Task reduce_by_segments(BucketContext& context);

/// Each node first sums its ranks' messages, and encodes that again for the owners. They share
/// their means in float32.
Task reduce_in_two_levels(BucketContext& context);

}  // namespace gradrig
