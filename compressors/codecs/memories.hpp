// What a rank carries from step to step. State is float32, and is kept by parameter.
#pragma once

#include "compressors/codecs/bucket_context.hpp"

namespace gradrig {

/// Leaves in `parcel.values` what the rank has to send. Except under plain error feedback,
/// `gradient` must be those values.
void recall(const Transfer& transfer, Parcel& parcel, const Tensor& gradient);
/// Does to a dense unit's mean what recall() does to another unit's gradient.
void recall_after_mean(const Transfer& transfer, Parcel& parcel);
/// Stores what the step left, once it is known to have succeeded.
void remember(const Transfer& transfer, const Parcel& parcel);

}  // namespace gradrig
