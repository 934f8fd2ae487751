// Faults of the methods that large jobs use.
#include <cmath>

#include "compressors/codecs/composition.hpp"
#include "properties/bugs/entries.hpp"
#include "sim/base/vectors.hpp"

namespace gradrig::bugs {
namespace {

/// Leaves the ranks of a node out of the divisor, for the tensors that it quantises.
class DividesByNodes final : public Variant {
 public:
  using Variant::Variant;

  Task reduce(Bucket& bucket, Group& group) override {
    co_await sound().reduce(bucket, group);
    for (const Slot& slot : bucket.layout.slots) {
      if (bucket.evidence.contains("message/" + slot.name + "/0")) {
        const Tensor result = bucket.buffer.slice(slot.offset, slot.size);
        result.assign(times(result, ranks_per_node(options(), group.size())));
      }
    }
  }
};

/// Takes the scale from the finite values only, so an inf saturates to 448 and decodes to the
/// largest finite value.
class SaturatesInf final : public Variant {
 public:
  using Variant::Variant;

  Task reduce(Bucket& bucket, Group& group) override {
    std::vector<double> values = bucket.buffer.values();
    double peak = 0;
    for (const double value : values) {
      peak = std::isfinite(value) ? std::max(peak, std::abs(value)) : peak;
    }
    for (double& value : values) {
      value = std::isinf(value) ? std::copysign(peak, value) : value;
    }
    bucket.buffer.write(0, values);
    return sound().reduce(bucket, group);
  }
};

class IgnoresLossScale final : public Variant {
 public:
  using Variant::Variant;

  Task reduce(Bucket& bucket, Group& group) override {
    bucket.loss_scale_change = 1;
    return sound().reduce(bucket, group);
  }
};

/// A group of one rank, which remembers the size of an all-reduce and changes nothing.
class Alone final : public Group {
 public:
  Alone() : Group(0, 1) {}

  std::int64_t reduced = 0;

 private:
  int turn_ticket() override { return 0; }
  int issue(Call call, Operands /*operands*/) override {
    reduced = call.count;
    return 0;
  }
  int defer(std::function<void()> /*job*/) override { return 0; }
  void wait(int /*ticket*/, bool /*blocking*/, Continuation continuation) override {
    continuation();
  }
};

/// Every bucket is all-reduced, but only the last one's result is used.
class CopiesBackLast final : public Variant {
 public:
  using Variant::Variant;

  Task reduce(Bucket& bucket, Group& group) override {
    Alone alone;
    co_await sound().reduce(bucket, bucket.layout.is_last ? group : alone);
    if (alone.reduced > 0) {
      const Tensor unused = Tensor::zeros(DType::float32, alone.reduced);
      co_await blocking(group.all_reduce(unused));
    }
  }
};

Scenario on_four_ranks(std::vector<Event> events = {}, Pattern pattern = Pattern::normal) {
  Scenario scenario = scenario_of({{"a", {16, 12}}, {"b", {12}}}, 4);
  scenario.ranks = 4;
  scenario.pattern = pattern;
  scenario.events = std::move(events);
  return scenario;
}

}  // namespace

std::vector<Bug> large_job_bugs() {
  return {
      {.name = "qgz-divides-by-nodes",
       .summary = "A sum over two levels is divided by the nodes, and not by all ranks",
       .report = "",
       .causes =
           {"The first level sums within each node, and the second between the nodes. Only "
            "the second divides, so quantised tensors get the mean times the ranks of a node. "
            "Vectors take another path, and get the mean."},
       .remedy = "Divide once, by the number of ranks.",
       .base = "qgz",
       .options = {},
       .plant = plant<DividesByNodes>,
       .scenario = on_four_ranks({}, Pattern::constant)},
      {.name = "fp8-hides-overflow",
       .summary = "The cast to FP8 turns inf into 448, and the loss scaler sees no overflow",
       .report = "",
       .causes =
           {"E4M3 has no infinity, and its cast saturates. If the scale comes from earlier "
            "steps, an inf arrives as an ordinary large value. The loss scaler then keeps its "
            "scale, and takes a step that it should have skipped."},
       .remedy = "Look for values that are not finite before the cast, and tell every rank.",
       .base = "block-quant",
       .options = {{"format", "fp8"}},
       .plant = plant<SaturatesInf>,
       .scenario = on_four_ranks({{"inf", {1, 1, 0}}})},
      {.name = "residual-in-old-loss-scale",
       .summary = "The loss scale is halved, and the residual is not",
       .report = "",
       .causes = {"A hook sees gradients times the loss scale, and its residual is in those units "
                  "too. Once the scale is halved, all that was waiting counts double."},
       .remedy = "Give the hook the scaler, and multiply its state by each change of the scale.",
       .base = "topk",
       .options = {},
       .plant = plant<IgnoresLossScale>,
       .scenario = on_four_ranks({{"loss-scale", {2, kEvery, kEvery}}})},
      {.name = "diloco-last-bucket",
       .summary = "Only the last bucket's mean is copied back after the all-reduces",
       .report = "",
       .causes = {"torchft 0.2.0 makes each bucket's callback in a loop, and they all share the "
                  "loop's variables. When they run, each copies back the last bucket. All other "
                  "parameters take their outer step on the rank's own pseudo-gradient."},
       .remedy = "Bind each bucket to its own callback.",
       .base = "diloco",
       .options = {{"sync_every", "2"}},
       .plant = plant<CopiesBackLast>,
       .scenario = on_four_ranks()},
  };
}

}  // namespace gradrig::bugs
