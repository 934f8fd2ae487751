// What a rank carries from step to step. State is float32, and is kept by parameter.
#pragma once

#include "compressors/codecs/bucket_context.hpp"

namespace gradrig {

/// Moves the state of the bucket's parameters to a new loss scale.
void rescale(const BucketContext& context);
/// Adds the memory, and leaves what the rank must send in `tensor.values`. Except under plain error
/// feedback, `gradient` must be `tensor.values` itself.
void compensate(const BucketContext& context, CompressedTensor& tensor, const Tensor& gradient);
/// Applies the memory to a dense unit's mean, as compensate() does to other units' gradients.
void compensate_after_mean(const BucketContext& context, CompressedTensor& tensor);
/// Stores the new state, once the step is known to have succeeded.
void update(const BucketContext& context, const CompressedTensor& tensor);

}  // namespace gradrig
