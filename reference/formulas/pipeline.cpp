#include "reference/formulas/pipeline.hpp"

#include <cmath>
#include <ranges>

#include "reference/formulas/codecs.hpp"
#include "sim/step/comparison.hpp"
#include "sim/step/rounding.hpp"
#include "sim/subject/host_cluster.hpp"

namespace gradrig::reference {
namespace {

using Floats = Eigen::ArrayXf;
using Memory = CodecSpec::Memory;

/// One unit's step. Its sums are in float32 and in rank order, so that a codec which encodes them
/// again gets the same bits.
class UnitFormula {
 public:
  UnitFormula(const CodecSpec& spec, const CodecLaws& laws, const Options& options, Codec& codec,
              const BucketComparison& step, const Slot& unit, std::span<const Slot> slots,
              int iteration)
      : spec_(spec),
        options_(options),
        codec_(codec),
        formula_(spec, laws, options, codec),
        bucket_(step.checked),
        tally_(step.tally),
        unit_(unit),
        slots_(slots),
        iteration_(iteration),
        memory_(memory()),
        dense_(formula_.dense(chunk(0))),
        all_reduced_(dense_ || options.choice("exchange") == "all-reduce"),
        ranks_(bucket_.ranks()),
        result_(Floats::Zero(unit.size)),
        magnitudes_(result_.cast<double>()) {}

  void check() {
    bool finite = true;
    for (int rank = 0; rank < bucket_.ranks(); ++rank) {
      compensate(rank);
      finite = finite && ranks_[rank].owed.allFinite();
    }
    if (finite && all_reduced_ && bucket_.may_overflow()) {
      return;  // Whether the sum overflows depends on its order.
    }
    if (finite) {
      const std::string& kind = options_.choice("exchange");
      dense_ || (kind != "all-to-all" && kind != "two-level") ? exchange() : exchange_segments();
      check_message();
    }
    finite&& result_.allFinite() ? check_values() : check_skipped();
    ++tally_.checked;
  }

 private:
  struct Rank {
    Floats owed;
    Floats residual;
    Floats momentum;
    Floats owned;
  };

  [[nodiscard]] Memory memory() const {
    if (!spec_.feedback_is_optional) {
      return spec_.memory;
    }
    if (options_.given("error_feedback")) {
      return options_.flag("error_feedback") ? Memory::residual : Memory::none;
    }
    const bool unbiased = !spec_.unbiased_with.empty() && options_.flag(spec_.unbiased_with);
    return unbiased ? Memory::none : spec_.memory;
  }

  [[nodiscard]] Chunk chunk(int rank, int stage = 0) const {
    const std::int64_t seed = options_.integer("seed");
    return {.unit = unit_.id,
            .size = unit_.size,
            .columns = unit_.columns(),
            .dimensions = unit_.shape.size(),
            .step = iteration_ - options_.integer("start_iter"),
            .ranks = bucket_.ranks(),
            .own = CounterRng(seed, iteration_, unit_.id, rank + 1, stage),
            .shared = CounterRng(seed, iteration_, unit_.id, 0, stage),
            .sides = {unit_.rows(), unit_.shape.size() >= 2 ? unit_.shape[1] : 1}};
  }

  [[nodiscard]] float number(std::string_view option) const {
    return static_cast<float>(options_.number(option));
  }

  /// Concatenates the state tensors named `prefix` plus each parameter's name. Missing ones are
  /// zero.
  [[nodiscard]] Floats stored(const RankState& state, const std::string& prefix) const {
    Floats all = Floats::Zero(unit_.size);
    for (const Slot& slot : slots_) {
      if (const auto found = state.tensors.find(prefix + slot.name); found != state.tensors.end()) {
        const std::int64_t size = std::min(slot.size, found->second.size());
        all.segment(slot.offset - unit_.offset, size) =
            floats_of(found->second.copy_as(DType::float32)).head(size);
      }
    }
    return all;
  }

  void compensate(int rank) {
    Rank& own = ranks_[rank];
    own.owed = floats_of(Tensor::of(DType::float32, bucket_.gradient(rank, unit_)));
    own.residual = stored(bucket_.before(rank), "residual/");
    own.momentum = stored(bucket_.before(rank), "momentum/");
    own.owned = stored(bucket_.before(rank), "owned/");
    if (memory_ == Memory::momentum && number("clip") > 0) {
      const auto limit = static_cast<float>(options_.number("clip") / std::sqrt(bucket_.ranks()));
      const auto length = static_cast<float>(own.owed.cast<double>().matrix().norm());
      own.owed *= std::isinf(length) ? NAN : std::min(1.0F, limit / length);
    }
    if (memory_ == Memory::average) {
      own.owed = own.momentum = (number("beta") * own.momentum) + ((1 - number("beta")) * own.owed);
    } else if (memory_ == Memory::momentum && !dense_) {
      own.owed = with_momentum(own.momentum, own.owed) + own.residual;
    } else if (memory_ == Memory::residual) {
      own.owed += own.residual;
    }
  }

  /// Advances `u`, and returns the step.
  [[nodiscard]] Floats with_momentum(Floats& u, const Floats& g) const {
    if (options_.flag("nesterov")) {
      u = number("momentum") * (u + g);
      return u + g;
    }
    u = (number("momentum") * u) + g;
    return u;
  }

  [[nodiscard]] Chunk measured(Chunk of, const Floats& values) const {
    if (formula_.measured(of)) {
      of.scale = of.own_scale = Tensor::zeros(DType::float32, 1);
      codec_.measure(of, tensor_of(values));
    }
    return of;
  }

  /// Each rank's chunk, with its scales.
  [[nodiscard]] std::vector<Chunk> measured_chunks() const {
    std::vector<Chunk> chunks;
    const Tensor largest = Tensor::zeros(DType::float32, 1);
    for (int rank = 0; rank < bucket_.ranks(); ++rank) {
      Chunk& own = chunks.emplace_back(measured(chunk(rank), ranks_[rank].owed));
      if (spec_.name == "terngrad" && options_.flag("shared_scale")) {
        floats_of(largest) = floats_of(largest).max(floats_of(own.own_scale));
        own.scale = largest;
      }
    }
    return chunks;
  }

  void exchange() {
    const std::vector<Chunk> chunks = measured_chunks();
    for (int rank = 0; rank < bucket_.ranks(); ++rank) {
      Rank& own = ranks_[rank];
      const Decoded sent =
          dense_ ? Decoded{own.owed, unit_.size} : formula_.round_trip(chunks[rank], own.owed);
      sent_count_ = rank == 0 ? sent.count : sent_count_;
      result_ += sent.values;
      magnitudes_ += sent.values.abs().cast<double>() / bucket_.ranks();
      if (memory_ == Memory::residual || (memory_ == Memory::momentum && !dense_)) {
        own.residual = own.owed - sent.values;
      }
      if (memory_ == Memory::momentum && options_.flag("masking")) {
        own.momentum(sent.listed) = 0;
      }
    }
    if (spec_.votes) {
      result_ = (result_ == 0).select(static_cast<float>(options_.integer("tie")), result_.sign());
    } else {
      result_ /= static_cast<float>(bucket_.ranks());
    }
    if (memory_ == Memory::momentum && dense_) {
      const Floats mean = result_;
      magnitudes_ = 2 * (magnitudes_ + ranks_.front().momentum.abs().cast<double>());
      for (Rank& own : ranks_) {
        result_ = with_momentum(own.momentum, mean);
      }
    }
  }

  /// Each rank owns a run of whole blocks.
  void exchange_segments() {
    const std::vector<Chunk> chunks = measured_chunks();
    const std::int64_t block = formula_.block(chunk(0));
    const std::int64_t length = block * divide_up(unit_.size, block * bucket_.ranks());
    for (int owner = 0; owner * length < unit_.size; ++owner) {
      const std::int64_t first = owner * length;
      const std::int64_t size = std::min(length, unit_.size - first);
      const auto cut = [&](Chunk segment) {
        segment.first = first;
        segment.size = size;
        return segment;
      };
      std::vector<Floats> sent;
      for (int rank = 0; rank < bucket_.ranks(); ++rank) {
        const Floats owed = ranks_[rank].owed.segment(first, size);
        sent.push_back(formula_.round_trip(cut(chunks[rank]), owed).values);
        if (memory_ == Memory::residual) {
          ranks_[rank].residual.segment(first, size) = owed - sent.back();
        }
      }
      const auto relayed = [&](int rank, const Floats& values) {
        return formula_.round_trip(measured(cut(chunk(rank, 1)), values), values).values;
      };
      result_.segment(first, size) = options_.choice("exchange") == "two-level"
                                         ? through_nodes(owner, sent, relayed)
                                         : through_owner(owner, sent, relayed);
    }
    sent_count_ = unit_.size;
  }

  using Relay = std::function<Floats(int rank, const Floats& values)>;

  static Floats sum_of(std::span<const Floats> all) {
    Floats sum = Floats::Zero(all.front().size());
    for (const Floats& values : all) {
      sum += values;
    }
    return sum;
  }

  /// The owner encodes the mean again.
  Floats through_owner(int owner, std::span<const Floats> sent, const Relay& relayed) {
    auto owned = ranks_[owner].owned.head(sent.front().size());
    const Floats mean = (sum_of(sent) / static_cast<float>(sent.size())) + owned;
    Floats result = relayed(owner, mean);
    if (memory_ == Memory::residual) {
      owned = mean - result;
    }
    return result;
  }

  /// In each node, the rank that has the owner's place encodes the node's sum again.
  [[nodiscard]] Floats through_nodes(int owner, std::span<const Floats> sent,
                                     const Relay& relayed) const {
    const int ranks = bucket_.ranks();
    auto per_node = static_cast<int>(options_.integer("ranks_per_node"));
    for (int size = 1; size * size <= ranks && options_.integer("ranks_per_node") == 0; ++size) {
      per_node = ranks % size == 0 ? size : per_node;
    }
    std::vector<Floats> of_nodes;
    for (int first = 0; first < ranks; first += per_node) {
      of_nodes.push_back(
          relayed(first + (owner % per_node), sum_of(sent.subspan(first, per_node))));
    }
    return sum_of(of_nodes) / static_cast<float>(ranks);
  }

  void check_message() const {
    const BucketRecord& record = bucket_.record(0);
    const auto message = record.evidence.find("message/" + unit_.name);
    if (const auto bytes = formula_.bytes(chunk(0)); bytes && message != record.evidence.end()) {
      tally_.require_near({"message-length", "the message's length in bytes is not its formula's"},
                          {0, unit_.name}, static_cast<double>(*bytes),
                          static_cast<double>(message->second.size()), 0);
    }
    std::int64_t reported = 0;
    for (const Usage& usage : record.usage) {
      reported += &bucket_.layout().slots[usage.first_slot] == slots_.data() ? usage.elements : 0;
    }
    tally_.require_near({"values-sent", "the statistics miscount the values that were sent"},
                        {0, unit_.name}, static_cast<double>(sent_count_),
                        static_cast<double>(reported), 0);
  }

  /// Requires equality, unless `rounded`: only an all-reduce may round differently from this
  /// formula.
  void require(const Symptom& what, int rank, const Tensor& expected, const Tensor& actual,
               bool rounded) const {
    if (!rounded) {
      return require_equal(what, {rank, unit_.name}, expected, actual);
    }
    const Rounding rounding = Rounding::of(DType::float32, (2 * bucket_.ranks()) + 8) +
                              casts_out(bucket_) + casts_out(bucket_);
    const std::vector<double> wanted = expected.values();
    const std::vector<double> found = actual.values();
    for (std::int64_t i = 0; i < unit_.size; ++i) {
      tally_.require_near(what, {rank, unit_.name, i}, wanted[i], found[i],
                          rounding.at(magnitudes_[i]));
    }
  }

  void check_values() const {
    Tensor result = tensor_of(result_);
    for (const DType dtype : std::views::reverse(bucket_.guarantees().casts)) {
      result = result.copy_as(dtype);
    }
    require({"result", "the result is not what the formula gives"}, 0,
            result.copy_as(bucket_.layout().dtype), bucket_.result(0, unit_), all_reduced_);
    for (int rank = 0; rank < bucket_.ranks(); ++rank) {
      const auto check_state = [&](const std::string& kind, const Floats& expected, bool rounded) {
        const Floats found = stored(bucket_.after(rank), kind + "/");
        if ((found != expected).any()) {
          require({kind, "the state '" + kind + "' is not what the formula gives"}, rank,
                  tensor_of(expected), tensor_of(found), rounded);
        }
      };
      check_state("residual", ranks_[rank].residual, false);
      check_state("momentum", ranks_[rank].momentum, dense_);
      check_state("owned", ranks_[rank].owned, false);
    }
  }

  void check_skipped() const {
    if (!all_nan(bucket_.result(0, unit_))) {
      throw Violation({"not-skipped", "the unit overflowed, but its result is not all NaN"},
                      {0, unit_.name});
    }
    for (int rank = 0; rank < bucket_.ranks(); ++rank) {
      for (const char* prefix : {"residual/", "momentum/", "owned/"}) {
        require({"skip-changed-state", "the unit overflowed, but its state changed"}, rank,
                tensor_of(stored(bucket_.before(rank), prefix)),
                tensor_of(stored(bucket_.after(rank), prefix)), false);
      }
    }
  }

  const CodecSpec& spec_;
  const Options& options_;
  Codec& codec_;
  CodecFormula formula_;
  const BucketStep& bucket_;
  Tally& tally_;
  const Slot& unit_;
  std::span<const Slot> slots_;
  std::int64_t iteration_;
  Memory memory_;
  bool dense_;
  bool all_reduced_;
  std::vector<Rank> ranks_;
  Floats result_;
  Eigen::ArrayXd magnitudes_;    ///< The magnitude of the terms summed for each element.
  std::int64_t sent_count_ = 0;  ///< The number of values that rank 0 sent.
};

void check_pipeline(const CodecSpec& spec, const CodecLaws& laws, const Options& options,
                    const CodecFactory& make_codec, const Comparison& comparison) {
  const BucketComparison step(comparison);
  const std::unique_ptr<Cluster> host = connect_host({});
  State state(host->enter(0));
  const std::unique_ptr<Codec> codec = make_codec({options, DdpVersion::v2, host->enter(0), state});
  const auto check = [&](const Slot& unit, std::span<const Slot> slots) {
    if (unit.size > 0) {
      UnitFormula(spec, laws, options, *codec, step, unit, slots, comparison.checked.iteration)
          .check();
    }
  };
  const BucketLayout& layout = step.checked.layout();
  if (spec.whole_bucket || options.choice("scope") == "bucket") {
    return check(whole_of(layout), layout.slots);
  }
  for (const Slot& slot : layout.slots) {
    check(slot, {&slot, 1});
  }
}

}  // namespace

Contract with_pipeline_formula(Contract contract, const CodecSpec& spec, const CodecFactory& codec,
                               const CodecLaws& laws) {
  return [contract = std::move(contract), &spec, codec, laws](const BucketInfo& info) {
    Guarantees guarantees = contract(info);
    if (info.iteration >= info.options.integer("start_iter")) {
      guarantees.formula = [&spec, &options = info.options, codec, laws](const Comparison& step) {
        check_pipeline(spec, laws, options, codec, step);
      };
    }
    return guarantees;
  };
}

}  // namespace gradrig::reference
