#include "properties/property.hpp"

#include <array>

#include "properties/judges.hpp"
#include "sim/base/text.hpp"

namespace gradrig {

namespace {

template <void (*Function)(const Transition&, Tally&)>
Checker each_step(const RunContext& /*context*/) {
  return Function;
}

}  // namespace

Transition::Transition(const std::vector<RankState>& before, const Step& step)
    : before(before), step(step) {
  for (int index = 0; !step.fault && index < std::ssize(*step.layout); ++index) {
    if (const BucketStep bucket(before, step, index); bucket.well_formed()) {
      buckets.push_back(bucket);
    }
  }
}

std::span<const Property> properties() {
  static constexpr auto kAll = std::to_array<Property>({
      {"conservation",
       "With error feedback, every gradient is either delivered or still in a residual",
       "The residual is not exactly what was left unsent, or the result is not the mean of what "
       "was sent; or state is keyed by bucket index, which a rebuild or a resume gives to other "
       "parameters.",
       begin_conservation},
      {"dtype", "Results, state and traffic have their declared dtypes from the moment they exist",
       "A tensor is created in the default dtype and not in the bucket's.", begin_dtype},
      {"agreement", "All ranks get the same bits",
       "A rank uses its own values where it should use what all ranks received.",
       each_step<check_agreement>},
      {"exactness", "In warm-up, and wherever nothing is compressed, the result is the mean",
       "Compression starts early, a rank or a tail is left out, or the sum is not divided.",
       each_step<check_exactness>},
      {"collectives", "The ranks' calls match, and none waits for ever",
       "A call depends on the rank's own data, or buckets in flight interleave their calls.",
       each_step<check_collectives>},
      {"schedule", "The result is the same under every legal schedule",
       "Buckets in flight, or ranks, share a variable.", begin_schedule, true},
      {"determinism", "A scenario gives the same bits again, and shared draws are shared and fresh",
       "Memory is read before it is written, or a seed is taken from the machine or never "
       "advances.",
       begin_determinism, true},
      {"finite", "Finite gradients give finite results and state, and zeros give zeros",
       "A norm or a scale of zero is divided by, or a sum is taken before it is divided.",
       begin_finite},
      {"overflow", "An inf or NaN shows on every rank, and later steps are healthy",
       "A comparison drops NaN, or state is updated in a step that a loss scaler will skip.",
       begin_overflow},
      {"delivery", "With steady gradients, the residual stays bounded and updates keep coming",
       "State has reached a fixed point, such as a zero factor, or the same entries are chosen at "
       "every step.",
       begin_delivery},
      {"resume", "Saved and loaded into a fresh DDP, the hook goes on as if uninterrupted",
       "Something is remembered outside the state, or one rank's state is loaded on all.",
       begin_resume, true},
      {"shapes", "Any legal layout runs, or is refused before the run",
       "Something cached has the size of an earlier layout, or a scalar or empty parameter was not "
       "expected.",
       each_step<check_shapes>},
      {"traffic", "The bytes on the wire meet the budget and match the statistics",
       "A wider or uncompressed tensor is sent, or the statistics leave a collective out.",
       begin_traffic},
      {"contraction", "The error of compression stays within the declared bound",
       "The wrong values are chosen, a code wraps round, an index or a scale is decoded wrongly, "
       "or a basis is not orthonormal.",
       each_step<check_contraction>},
      {"unbiased", "Random compression has the declared expectation and variance",
       "Rounding is not random, or draws are reused between steps or ranks.", begin_unbiased},
      {"backend", "Restarted from the GPU's state, the reference takes the same step",
       "A kernel misses a tail or a stride, or work runs on a stream that nothing waits for.",
       begin_backend, true},
  });
  return kAll;
}

Selection all_properties() {
  Selection all;
  for (const Property& property : properties()) {
    all.push_back(&property);
  }
  return all;
}

const Property& property_named(std::string_view name) {
  return find_named("property", name, properties());
}

}  // namespace gradrig
