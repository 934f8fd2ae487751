// Faults of a port of DGC to a DDP hook, and one of QSGD.
#include <algorithm>
#include <cmath>
#include <gradrig/eigen.hpp>
#include <gradrig/wire.hpp>
#include <memory>

#include "compressors/codecs/pipeline.hpp"
#include "compressors/codecs/shared_options.hpp"
#include "properties/bugs/entries.hpp"
#include "reference/codecs/host_arithmetic.hpp"
#include "reference/method.hpp"
#include "sim/base/dtypes.hpp"

namespace gradrig::bugs {
namespace {

using reference::HostArithmetic;

std::unique_ptr<Codec> dgc_codec(const HookSetup& setup) {
  return reference::method_named("dgc").codec(setup);
}

/// DGC with another exchange. Each rank has its own `ExchangeType`.
template <typename ExchangeType>
HookFactory with_exchange(const HookFactory& /*sound*/) {
  return [](const HookSetup& setup) {
    return std::make_unique<Pipeline>(setup, *reference::method_named("dgc").spec, dgc_codec(setup),
                                      std::make_unique<HostArithmetic>(setup), ExchangeType());
  };
}

/// Sums the lists' values, and puts the sums at the rank's own indices.
struct ReducesValues {
  Task operator()(BucketContext& context) const {
    const Counts counts = download_counts(context, encode_lists(context));
    for (std::int64_t i = 0; CompressedTensor & tensor : context.tensors) {
      const std::int64_t half = kScalarBytes * counts[i++];
      Tensor& list = tensor.sent.front().message;
      list = list.slice(kScalarBytes, 2 * half);
      const Tensor summed = list.copy_as(DType::uint8);
      const Tensor values = summed.slice(half, half).view_as(DType::float32);
      co_await blocking(context.group.all_reduce(values));
      context.arithmetic.divide(values, context.group.size());
      context.codec.decode(tensor.chunk, summed, 1, tensor.result);
      tensor.sent_bytes += half;
    }
  }
};

/// Assumes that every rank's lists are as long as its own.
struct AssumesEqualCounts {
  Task operator()(BucketContext& context) const {
    const Tensor own = encode_lists(context);
    const Counts all{Tensor::uninitialized(DType::uint8, own.size() * context.group.size())};
    for (int rank = 0; rank < context.group.size(); ++rank) {
      all.bytes.slice(rank * own.size(), own.size()).assign(own);
    }
    for (CompressedTensor& tensor : context.tensors) {
      tensor.sent_bytes -= kScalarBytes;  // The count does not travel.
    }
    co_await gather_lists(context, all);
  }
};

/// Keeps the counts in the hook, where the next bucket overwrites them.
struct SharesCounts {
  Counts counts;

  Task operator()(BucketContext& context) {
    co_await exchange_counts(context, counts);
    co_await gather_lists(context, counts);
  }
};

class NeverDivides final : public HostArithmetic {
 public:
  using HostArithmetic::HostArithmetic;
  void divide(const Tensor& /*values*/, int /*divisor*/) override {}
};

/// Builds the compressor anew for every bucket, with an empty memory.
class Forgets final : public Variant {
 public:
  using Variant::Variant;

  Task reduce(Bucket& bucket, Group& group) override {
    for (const Slot& slot : bucket.layout.slots) {
      for (const std::string& name : {residual_name(slot), momentum_name(slot)}) {
        if (state().contains(name)) {
          state().at(name).fill(0);
        }
      }
    }
    return sound().reduce(bucket, group);
  }
};

/// Lets through only the values whose magnitude passes a comparison, which NaN never does.
class ComparesNan final : public Variant {
 public:
  using Variant::Variant;

  Task reduce(Bucket& bucket, Group& group) override {
    for (const Slot& slot : bucket.layout.slots) {
      const Tensor gradient = bucket.buffer.slice(slot.offset, slot.size);
      std::vector<double> values = gradient.values();
      for (double& value : values) {
        value = slot.shape.size() < 2 || std::abs(value) >= 0 ? value : 0;
      }
      gradient.write(0, values);
    }
    return sound().reduce(bucket, group);
  }
};

/// Wraps a correct codec, and changes its messages before they are decoded.
class Misreads : public Codec {
 public:
  explicit Misreads(std::unique_ptr<Codec> sound) : sound_(std::move(sound)) {}

  void encode(const Chunk& chunk, const Tensor& values, const Tensor& message) override {
    sound_->encode(chunk, values, message);
  }
  void decode(const Chunk& chunk, const Tensor& message, float sign, const Tensor& sum) override {
    const Tensor received = message.copy_as(DType::uint8);
    change(chunk, received);
    sound_->decode(chunk, received, sign, sum);
  }

 private:
  virtual void change(const Chunk& chunk, const Tensor& message) const = 0;

  std::unique_ptr<Codec> sound_;
};

class IndicesAsValues final : public Misreads {
 public:
  explicit IndicesAsValues(const HookSetup& setup) : Misreads(dgc_codec(setup)) {}

 private:
  void change(const Chunk& chunk, const Tensor& list) const override {
    for (std::int64_t i = 0; i < list.size() / kListEntryBytes; ++i) {
      double index = scalar_at<std::uint32_t>(bytes_of(list), i);
      round_to(chunk.dtype, {&index, 1});
      put_scalar(bytes_of(list), i, static_cast<std::uint32_t>(std::min(index, 0x1p31)));
    }
  }
};

/// Passes each signed level through an int8.
class LevelsInInt8 final : public Misreads {
 public:
  explicit LevelsInInt8(const HookSetup& setup)
      : Misreads(reference::method_named("qsgd").codec(setup)),
        levels_(setup.options.integer("levels")) {}

 private:
  void change(const Chunk& chunk, const Tensor& message) const override {
    const int bits = qsgd_bits(levels_);
    const Tensor codes = message.slice(message.size() - packed_bytes(0, chunk.size, bits),
                                       packed_bytes(0, chunk.size, bits));
    const Tensor before = codes.copy_as(DType::uint8);
    CodeWriter writer(bytes_of(codes), bits);
    for (std::int64_t i = 0; i < chunk.size; ++i) {
      writer.put(levels_ + static_cast<std::int8_t>(code_at(bytes_of(before), i, bits) - levels_));
    }
  }

  std::int64_t levels_;
};

/// Two matrices of one shape, each in its own bucket.
Scenario twins() {
  return scenario_of({{"a", {20, 50}}, {"b", {20, 50}}}, 4, {.bucket_cap_mb = 0});
}

/// The bug needs a callback to fall far behind, which takes many iterations.
Scenario overlapped_twins() {
  Scenario scenario = twins();
  scenario.schedule = Schedule::overlapped;
  scenario.iterations = 200;
  return scenario;
}

Scenario twins_with(const Event& event) {
  Scenario scenario = twins();
  scenario.events = {event};
  return scenario;
}

Scenario one_hot() {
  Scenario scenario = scenario_of(small_model(), 3);
  scenario.pattern = Pattern::one_hot;
  return scenario;
}

constexpr const char* kPort = "sands-lab/grace#17";

}  // namespace

std::vector<Bug> codec_bugs() {
  return {
      {.name = "dgc-sparse-allreduce",
       .summary = "Sparse values are all-reduced, though each rank chose other indices",
       .report = kPort,
       .causes = {"An all-reduce adds the ranks' first values, then their second ones, and so on. "
                  "Those belong to different elements. Each rank then puts the sums at its own "
                  "indices, so the replicas drift apart."},
       .remedy = "Gather indices and values, and add them by index.",
       .base = "dgc",
       .options = {{"sample", "1"}},
       .plant = with_exchange<ReducesValues>,
       .scenario = twins()},
      {.name = "dgc-unequal-gather",
       .summary = "Lists of unequal length are gathered with no exchange of their sizes",
       .report = kPort,
       .causes = {"A sampled threshold lets a different number of values through on each rank, and "
                  "an all-gather needs the same count from all. On NCCL the result is undefined, "
                  "and is often a hang."},
       .remedy = "Gather the counts first, and pad the lists to the longest.",
       .base = "dgc",
       .options = {{"density", "0.25"}},
       .plant = with_exchange<AssumesEqualCounts>,
       .scenario = twins()},
      {.name = "dgc-sum-not-mean",
       .summary = "The ranks' gradients are summed, and never divided",
       .report = kPort,
       .causes = {"Without a hook, DDP divides by the ranks. With one it does not, so the learning "
                  "rate is silently multiplied by the number of ranks."},
       .remedy = "Divide in the hook.",
       .base = "dgc",
       .options = {},
       .plant =
           [](const HookFactory& /*sound*/) {
             return compose<NeverDivides>(*reference::method_named("dgc").spec, dgc_codec);
           },
       .scenario = twins()},
      {.name = "dgc-memory-unused",
       .summary = "The compressor is made anew on every call, so nothing is fed back",
       .report = kPort,
       .causes =
           {"The momentum and the residual live in an object that the hook creates each time it is "
            "called. What is not sent at once is lost, and small elements never arrive."},
       .remedy = "Make the memory once, and pass it as the hook's state.",
       .base = "dgc",
       .options = {},
       .plant = plant<Forgets>,
       .scenario = twins()},
      {.name = "dgc-index-as-float",
       .summary = "Indices travel in the gradients' dtype, and are rounded",
       .report = kPort,
       .causes = {"Indices and values are joined into one tensor, to be gathered together. Whole "
                  "numbers are exact only up to 256 in bfloat16, 2,048 in float16 and 16,777,216 "
                  "in float32. Past that, a value lands on a neighbour."},
       .remedy = "Send indices as integers, and join the two as bytes.",
       .base = "dgc",
       .options = {},
       .plant =
           [](const HookFactory& /*sound*/) {
             return compose<HostArithmetic>(*reference::method_named("dgc").spec,
                                            make_codec<IndicesAsValues>);
           },
       .scenario = scenario_of({{"a", {64, 64}, DType::float16}}, 3)},
      {.name = "dgc-shared-sizes",
       .summary = "One slot for the lists' sizes serves all buckets in flight",
       .report = kPort,
       .causes = {"The hook stores the gathered sizes in its state, and the callback reads them "
                  "from there. By then the next bucket may have replaced them, so the lists are "
                  "cut at the wrong places."},
       .remedy = "Let each bucket's callback own its sizes.",
       .base = "dgc",
       .options = {{"density", "0.25"}},
       .plant = with_exchange<SharesCounts>,
       .scenario = overlapped_twins()},
      {.name = "dgc-drops-nan",
       .summary = "NaN fails the threshold test, and vanishes",
       .report = kPort,
       .causes = {"A value is sent if its magnitude reaches the threshold, and no comparison with "
                  "NaN is true. The loss scaler sees a finite result, and takes a step that it "
                  "should have skipped."},
       .remedy = "Look for values that are not finite first, and tell every rank.",
       .base = "dgc",
       .options = {},
       .plant = plant<ComparesNan>,
       .scenario = twins_with({"nan", {1, 1, 0}})},
      {.name = "qsgd-level-wraps",
       .summary = "The top level, 128, becomes -128 in an int8",
       .report = "",
       .causes = {"A value that is alone in its block equals the block's norm, and takes the top "
                  "level. With 128 levels that does not fit an int8, and the gradient changes "
                  "sign. With 127 it happens only when rounding takes the ratio past 1."},
       .remedy = "Cap the level, and give the codes enough bits for every level.",
       .base = "qsgd",
       .options = {{"levels", "128"}},
       .plant =
           [](const HookFactory& /*sound*/) {
             return compose<HostArithmetic>(*reference::method_named("qsgd").spec,
                                            make_codec<LevelsInInt8>);
           },
       .scenario = one_hot()},
  };
}

}  // namespace gradrig::bugs
