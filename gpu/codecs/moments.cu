// A tree of kernels with no barriers: in each, a thread folds up to kFanIn of the level below.
#include "gpu/codecs/moments.hpp"
#include "gpu/codecs/workspace_codec.cuh"

namespace gradrig::gpu {
namespace {

constexpr std::int64_t kFanIn = 32;

__device__ Moments no_moments() { return {0, 0, 0, 0, 0, INFINITY, -INFINITY}; }

__device__ Moments merged(const Moments& a, const Moments& b) {
  return {a.negative_sum + b.negative_sum, a.other_sum + b.other_sum, a.squares + b.squares,
          a.negatives + b.negatives,       a.count + b.count,         fminf(a.least, b.least),
          fmaxf(a.greatest, b.greatest)};
}

// Neighbouring threads read neighbouring members.
__global__ void first_moments_kernel(std::int64_t count, Moments* out, std::int64_t width,
                                     const float* values, std::int64_t size, Groups groups,
                                     const Moments* about) {
  const std::int64_t thread = element_index();
  if (thread >= count) {
    return;
  }
  const std::int64_t group = thread / width;
  const double centre = about == nullptr ? 0 : about[group].mean();
  Moments total = no_moments();
  for (std::int64_t member = thread % width; member < groups.members; member += width) {
    if (const std::int64_t i = (group * groups.group_stride) + (member * groups.member_stride);
        i < size) {
      const float x = values[i];
      total = merged(total, {x < 0 ? x : 0, x < 0 ? 0 : x, (x - centre) * (x - centre),
                             x < 0 ? 1 : 0, 1, x, x});
    }
  }
  out[thread] = total;
}

__global__ void merge_moments_kernel(std::int64_t count, Moments* out, std::int64_t width,
                                     const Moments* below, std::int64_t width_below) {
  if (const std::int64_t thread = element_index(); thread < count) {
    Moments total = no_moments();
    for (std::int64_t i = thread % width; i < width_below; i += width) {
      total = merged(total, below[(thread / width * width_below) + i]);
    }
    out[thread] = total;
  }
}

}  // namespace

const Moments* moments_of(StreamContext& context, const Tensor& values, const Groups& groups,
                          const Moments* about) {
  std::int64_t width = divide_up(groups.members, kFanIn);
  // Each level has at most half the width of the one below.
  auto* level = context.workspace<Moments>(about == nullptr ? "moments" : "central moments",
                                           2 * groups.count * width);
  launch_per_element(first_moments_kernel, groups.count * width, context.stream(), level, width,
                     floats_of(values), values.size(), groups, about);
  while (width > 1) {
    const std::int64_t narrower = divide_up(width, kFanIn);
    Moments* above = level + (groups.count * width);
    launch_per_element(merge_moments_kernel, groups.count * narrower, context.stream(), above,
                       narrower, level, width);
    level = above;
    width = narrower;
  }
  return level;
}

}  // namespace gradrig::gpu
