// What a rank carries from step to step. State is float32, and is kept by parameter.
#pragma once

#include "compressors/codecs/bucket_context.hpp"

namespace gradrig {

/// Moves the state of the bucket's parameters to a new loss scale.
void rescale(const BucketContext& context);
/// Leaves in `tensor.values` what the rank has to send. Except under plain error feedback,
/// `gradient` must be those values.
void compensate(const BucketContext& context, CompressedTensor& tensor, const Tensor& gradient);
/// Does to a dense unit's mean what compensate() does to another unit's gradient.
void compensate_after_mean(const BucketContext& context, CompressedTensor& tensor);
/// Stores what the step left, once it is known to have succeeded.
void update(const BucketContext& context, const CompressedTensor& tensor);

}  // namespace gradrig
