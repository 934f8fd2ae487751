// 1-bit Adam, and its collective: signs in two stages, each with a residual of its own.
#include <fmt/format.h>

#include <numbers>

#include "compressors/codecs/composition.hpp"
#include "reference/codecs/blocks.hpp"
#include "reference/method.hpp"
#include "reference/optimizers/laws.hpp"
#include "reference/optimizers/optimizer.hpp"
#include "sim/base/vectors.hpp"

namespace gradrig::reference {
namespace {

/// Sends the signs and their root mean square, which keeps the norm. A rank's segments share a
/// scale.
class RmsSigns final : public Codec {
 public:
  void measure(const Chunk& chunk, const Tensor& values) override {
    chunk.own_scale.fill(std::sqrt(floats_of(values).cast<double>().square().mean()));
  }

  void encode(const Chunk& chunk, const Tensor& values, const Tensor& message) override {
    signs(chunk).encode(
        chunk, values, message,
        [&](const auto& /*block*/, std::uint8_t* scalars) {
          put_scalar(scalars, 0, floats_of(chunk.own_scale)[0]);
        },
        [](Scalars /*scalars*/, float x, std::int64_t /*index*/) { return x < 0; });
  }

  void decode(const Chunk& chunk, const Tensor& message, float sign, const Tensor& sum) override {
    signs(chunk).decode(chunk, message, sign, sum, [](Scalars scalars, std::uint32_t negative) {
      return negative == 1 ? -scalar_at(scalars, 0) : scalar_at(scalars, 0);
    });
  }

 private:
  static Blocks signs(const Chunk& chunk) { return {chunk.size, kScalarBytes, 1}; }
};

/// This codec is not a contraction: a one-hot vector's error nears sqrt(2) times its norm.
Format rms_signs_format(const Options& /*options*/, const Chunk& chunk) {
  return {.bytes = packed_bytes(1, chunk.size, 1),
          .elements = chunk.size,
          .block = 8,
          .measured = true,
          .contraction = std::numbers::sqrt2,
          .error_bound = [](std::span<const double> values) {
            const Eigen::Map<const Eigen::ArrayXd> x(values.data(), std::ssize(values));
            return (x.abs() - (norm(values) / std::sqrt(x.size()))).matrix().stableNorm();
          }};
}

namespace codec_laws {

/// The scale can be recomputed only if the chunk is the whole tensor on which it was measured.
std::vector<Expected> rms_signs_law(const Options& /*options*/, const Chunk& chunk,
                                    const Eigen::ArrayXd& x) {
  const double scale = chunk.size == chunk.sides[0] * chunk.columns
                           ? x.matrix().norm() / std::sqrt(x.size())
                           : floats_of(chunk.own_scale)[0];
  std::vector<Expected> all;
  for (const double value : x) {
    all.push_back({value >= 0 ? scale : -scale, (0x1p-23 * scale) + 0x1p-149});
  }
  return all;
}

}  // namespace codec_laws

const Method& two_stage_sign() {
  static const CodecSpec spec{
      .name = "two-stage-sign",
      .summary = "1-bit Adam's collective: signs in two stages, each with a residual",
      .options = {},
      .format = rms_signs_format,
      .exchange = CodecSpec::Exchange::all_to_all,
      .memory = CodecSpec::Memory::residual,
      .feedback_is_optional = false};
  static const Method method =
      codec_method(spec, make_codec<RmsSigns>, {.values = codec_laws::rms_signs_law});
  return method;
}

const Options& two_stage_options() {
  static const Options defaults(two_stage_sign().compressor.options);
  return defaults;
}

/// Uses the back end's collectives, but does its own arithmetic on the host.
class OnebitAdam final : public Optimizer {
 public:
  OnebitAdam(const HookSetup& setup, const HookFactory& dense, const HookFactory& compressed)
      : Optimizer(setup),
        dense_(dense(setup)),
        compressed_(compressed({two_stage_options(), setup.ddp, setup.device, setup.state})) {}

 private:
  Task step(Update& update) override {
    const bool frozen = update.step >= options().integer("freeze_step");
    Floats& m = update.state("first moment");
    Floats& v = update.state("second moment");
    const auto decayed = [&](const char* beta, const Floats& old, const Floats& given) -> Floats {
      return (number(beta) * old) + ((1 - number(beta)) * given);
    };
    Floats x = frozen ? decayed("beta1", m, update.gradient) : update.gradient;
    if (update.overflowed) {
      x = NAN;
    }
    update.show("input", x);
    co_await update.reduce_with(frozen ? *compressed_ : *dense_, x);
    update.show("output", x);
    if (update.overflowed = !x.allFinite(); update.overflowed) {
      co_return;
    }
    if (frozen) {
      m = options().flag("mask") ? (v == 0).select(0, x) : x;
    } else {
      m = decayed("beta1", m, x);
      v = decayed("beta2", v, x.square());
    }
    update.descend(m / (v.sqrt() + number("eps")));
  }

  std::unique_ptr<Hook> dense_;
  std::unique_ptr<Hook> compressed_;
};

}  // namespace

namespace laws {
namespace {

bool is_frozen(const Options& options, int iteration) {
  return iteration >= options.integer("freeze_step");
}

Guarantees collective_guarantees(const BucketLayout& bucket, int ranks, bool frozen) {
  const BucketInfo info{two_stage_options(), bucket, DType::float32, 0, ranks, DdpVersion::v2};
  return frozen ? two_stage_sign().compressor.contract(info) : allreduce_guarantees(info);
}

/// The parameter's step as the collective saw it, which the collective's contract can judge.
Step collective_step(const Step& whole, int index, bool frozen) {
  BucketLayout bucket = whole.layout->at(index);
  bucket.index = 0;
  bucket.dtype = DType::float32;
  Step step;
  step.layout = std::make_shared<const Layout>(Layout{bucket});
  step.guarantees = {
      collective_guarantees(step.layout->front(), static_cast<int>(whole.ranks.size()), frozen)};
  for (const RankRecord& rank : whole.ranks) {
    RankRecord& own = step.ranks.emplace_back();
    BucketRecord& record = own.buckets.emplace_back(rank.buckets[index]);
    record.input = record.evidence.at("input");
    record.result = record.evidence.at("output");
    for (const std::string& name :
         {residual_name(bucket.slots.front()), owned_name(bucket.slots.front())}) {
      if (const auto found = rank.state.tensors.find(name); found != rank.state.tensors.end()) {
        own.state.tensors.insert(*found);
      }
    }
  }
  return step;
}

Exact adam_input(const Observed& step, int rank) {
  const double beta = step.number("beta1");
  return is_frozen(step.options, step.iteration)
             ? (beta * step.before(rank, "first moment")) + ((1 - beta) * step.gradient(rank))
             : step.gradient(rank);
}

/// Checks every part of the step except the collective.
void require_adam(const Observed& step) {
  if (step.overflowed()) {
    return step.require_skipped();
  }
  Exact m = step.shown(0, "output");
  Exact v = step.before(0, "second moment");
  if (!is_frozen(step.options, step.iteration)) {
    v = (step.number("beta2") * v) + ((1 - step.number("beta2")) * (1 * Exact(m.values.square())));
    m = (step.number("beta1") * step.before(0, "first moment")) + ((1 - step.number("beta1")) * m);
  } else if (step.options.flag("mask")) {
    m.values *= v.values.sign();
  }
  const Exact direction(step.after(0, "first moment").values /
                        (step.after(0, "second moment").values.sqrt() + step.number("eps")));
  for (int rank = 0; rank < step.ranks(); ++rank) {
    step.require({"input", "the collective is not given what the formula gives"}, rank,
                 adam_input(step, rank), step.shown(rank, "input"));
    step.require_state(rank, "first moment", m);
    step.require_state(rank, "second moment", v);
    step.require_state(rank, "weights",
                       step.before(rank, "weights") - (step.number("lr") * direction));
  }
  step.require_result(direction);
}

void onebit_adam_formula(const Observed& step) {
  require_adam(step);
  const Comparison& whole = step.comparison;
  if (is_frozen(step.options, step.iteration)) {
    const Step seen = collective_step(whole.checked, whole.bucket, true);
    Comparison with_itself{seen, seen, 0, whole.before, whole.tally, whole.judged_state};
    seen.guarantees.front().formula(with_itself);
  }
}

/// output + mean(new residual) + the owners' new residuals = mean(input) + the same from before
void onebit_adam_balance(const Observed& step) {
  if (step.overflowed()) {
    return step.require_skipped();
  }
  const std::int64_t segment = 8 * divide_up(step.slot.size, std::int64_t{8} * step.ranks());
  const auto kept = [&](auto when) {
    return step.mean([&](int rank) {
      Eigen::ArrayXd owned = Eigen::ArrayXd::Zero(step.slot.size);
      if (const std::int64_t size = std::min(segment, step.slot.size - (rank * segment));
          size > 0) {
        owned.segment(rank * segment, size) =
            step.ranks() * (step.*when)(rank, "owned").values.head(size);
      }
      return (step.*when)(rank, "residual") + Exact(owned);
    });
  };
  step.require(
      {"residual-lost",
       "output + new residuals is not input + old residuals, in the mean over the ranks"},
      {}, step.mean([&](int rank) { return adam_input(step, rank); }) + kept(&Observed::before),
      step.shown(0, "output") + kept(&Observed::after));
}

/// Adam's divisor may be a sum that cancels, so steps agree only if the collective's outputs do.
void compare_onebit_adam(const Options& options, const Comparison& whole) {
  const Observed step(whole, options);
  if (step.slot.size == 0) {
    return;
  }
  const bool frozen = is_frozen(options, step.iteration);
  const Step expected = collective_step(whole.reference, whole.bucket, frozen);
  const Step actual = collective_step(whole.checked, whole.bucket, frozen);
  Comparison of_collective{expected, actual, 0, whole.before, whole.tally, whole.judged_state};
  actual.guarantees.front().compare(of_collective);
  require_adam(step);
  for (const char* kind : {"first moment/", "second moment/", "weights/"}) {
    whole.judged_state.insert(kind + step.slot.name);
  }
}

Guarantees onebit_adam_guarantees(const BucketInfo& info) {
  Guarantees guarantees = optimizer_guarantees(info, onebit_adam_formula, onebit_adam_balance);
  const bool frozen = is_frozen(info.options, info.iteration);
  guarantees.payload_bytes = collective_guarantees(info.bucket, info.ranks, frozen).payload_bytes;
  guarantees.idle_reason = frozen ? ""
                                  : fmt::format("compression starts at freeze_step={}",
                                                info.options.integer("freeze_step"));
  guarantees.compare = [&options = info.options](const Comparison& comparison) {
    compare_onebit_adam(options, comparison);
  };
  return guarantees;
}

}  // namespace
}  // namespace laws
}  // namespace gradrig::reference

namespace gradrig {

void register_onebit_adam(std::vector<Method>& all) {
  all.push_back(reference::two_stage_sign());
  all.push_back({{.name = "onebit-adam",
                  .summary = "An optimiser: Adam, and then its momentum through two-stage-sign",
                  .options = {{"freeze_step",
                               Option::Integer{1, 1'000'000'000},
                               "20",
                               "Steps of plain Adam, after which the variance is frozen",
                               {"2", "1", "3", "20"}},
                              reference::learning_rate_option("0.001"),
                              reference::decay_option("beta1", "0.9", "Of the momentum"),
                              reference::decay_option("beta2", "0.999", "Of the variance"),
                              {"eps",
                               Option::Number{1e-12, 1},
                               "1e-8",
                               "Added to the root of the variance",
                               {"1e-8", "0.01"}},
                              {"mask",
                               Option::Flag{},
                               "true",
                               "Zero the momentum where the frozen variance is zero",
                               {"true", "false"}}},
                  .contract = reference::laws::onebit_adam_guarantees,
                  .is_optimizer = true},
                 [](const Backend& backend) {
                   return factory<reference::OnebitAdam>(backend.hooks.at("allreduce"),
                                                         reference::two_stage_sign().hook(backend));
                 }});
}

}  // namespace gradrig
