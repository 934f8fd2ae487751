// SparseLoCo: local steps, and then the top k of each tile of what they changed, in two bits, with
// error feedback.
#include <gradrig/wire.hpp>

#include "reference/method.hpp"
#include "reference/optimizers/local_steps.hpp"
#include "reference/optimizers/tiles.hpp"

namespace gradrig::reference {
namespace {

// A message holds the values of the four codes, and then each entry's index and code.
constexpr int kLevels = 4;
constexpr int kIndexBits = 12;
constexpr int kEntryBits = kIndexBits + 2;

class SparseLoco final : public Optimizer {
 public:
  using Optimizer::Optimizer;

 private:
  Task step(Update& update) override {
    take_local_step(update, options());
    if ((update.step + 1) % options().integer("sync_every") != 0) {
      co_return;
    }
    const Tiles tiles(update.slot, options());
    Floats& global = update.state("global");
    Floats& residual = update.state("residual");
    residual = (number("decay") * residual) + (global - update.state("weights"));
    update.show("owed", residual);
    Tensor messages = encode(tiles, residual);
    const std::int64_t length = messages.size();
    const Floats sent = decode(tiles, messages);
    update.show("sent", sent);
    residual -= sent;

    co_await update.gather(messages, tiles.count * tiles.k);
    Floats sum = Floats::Zero(update.slot.size);
    for (int rank = 0; rank < update.ranks; ++rank) {
      sum += decode(tiles, messages.slice(rank * length, length));
    }
    global -= number("outer_lr") * (sum / static_cast<float>(update.ranks));
    update.move_to(global);
  }

  static Tensor encode(const Tiles& tiles, Floats& owed) {
    Indices indices;
    Eigen::ArrayXd kept(tiles.count * tiles.k);
    for (std::int64_t t = 0; t < tiles.count; ++t) {
      const Tile tile = tiles.of(owed, t);
      for (const std::uint32_t index : tiles.top_k(tile)) {
        kept[std::ssize(indices)] = tile(index);
        indices.push_back(index);
      }
    }
    const Eigen::ArrayXd centred = kept - kept.mean();
    const double deviation =
        std::sqrt(centred.square().sum() / std::max(1.0, static_cast<double>(kept.size()) - 1));
    const Eigen::ArrayXd codes =
        ((centred / (deviation > 0 ? 1.5 * deviation : 1)) + 2).rint().max(0).min(kLevels - 1);

    Tensor message =
        Tensor::uninitialized(DType::uint8, packed_bytes(kLevels, kept.size(), kEntryBits));
    for (int code = 0; code < kLevels; ++code) {
      const auto members = static_cast<double>((codes == code).count());
      put_scalar(
          bytes_of(message), code,
          static_cast<float>((codes == code).select(kept, 0).sum() / std::max(members, 1.0)));
    }
    CodeWriter entries(bytes_of(message) + (kLevels * kScalarBytes), kEntryBits);
    for (std::int64_t i = 0; i < kept.size(); ++i) {
      entries.put(indices[i] | (static_cast<std::uint32_t>(codes[i]) << kIndexBits));
    }
    return message;
  }

  static Floats decode(const Tiles& tiles, const Tensor& message) {
    Floats values = Floats::Zero(tiles.count * tiles.size);
    for (std::int64_t i = 0; i < tiles.count * tiles.k; ++i) {
      const std::uint32_t entry =
          code_at(bytes_of(message) + (kLevels * kScalarBytes), i, kEntryBits);
      const std::int64_t index = entry % (1U << kIndexBits);
      tiles.of(values, i / tiles.k)(index / tiles.width, index % tiles.width) =
          scalar_at(bytes_of(message), entry >> kIndexBits);
    }
    return values;
  }
};

}  // namespace

namespace laws {
namespace {

bool sparseloco_syncs(const Options& options, int iteration) {
  return iteration % options.integer("sync_every") == options.integer("sync_every") - 1;
}

Exact sparseloco_owed(const Observed& step, int rank) {
  return (step.number("decay") * step.before(rank, "residual")) +
         (step.before(0, "global") - after_local_step(step, rank));
}

/// Each of the largest values must come back as the mean of those that share its code.
void require_quantised(const Observed& step, int rank) {
  const Eigen::ArrayXd owed = step.shown(rank, "owed").values;
  std::vector<std::int64_t> kept;
  for (TileIndices cut(step.slot, step.options.integer("tile"));
       std::vector<std::int64_t> & tile : cut.tiles) {
    std::ranges::stable_sort(tile, std::greater(),
                             [&](std::int64_t i) { return std::abs(owed[i]); });
    kept.insert(kept.end(), tile.begin(),
                tile.begin() + std::min(std::ssize(tile), step.options.integer("k")));
  }
  step.require_values_sent(rank, std::ssize(kept));
  const Eigen::ArrayXd values = owed(kept);
  const auto count = static_cast<double>(kept.size());
  const double mean = values.sum() / count;
  const double width = 1.5 * std::sqrt((values - mean).square().sum() / (count - 1));
  std::array<std::vector<std::int64_t>, 4> classes;
  for (const std::int64_t i : kept) {
    const double z = width > 0 ? (owed[i] - mean) / width : 0;
    if (std::abs(std::abs(z - std::round(z)) - 0.5) < 1e-6) {
      ++step.comparison.tally.weak;  // Either code is right.
      return;
    }
    classes[(z > -1.5 ? 1 : 0) + (z > -0.5 ? 1 : 0) + (z > 0.5 ? 1 : 0)].push_back(i);
  }
  Exact expected = step.zeros();
  for (const std::vector<std::int64_t>& members : classes) {
    if (const auto size = static_cast<double>(members.size()); size > 0) {
      expected.values(members) = owed(members).sum() / size;
      expected.magnitudes(members) = owed(members).abs().sum() / size;
    }
  }
  step.require({"quantised", "what was sent is not the top k of each tile, in four levels"}, rank,
               expected, step.shown(rank, "sent"));
}

void sparseloco_formula(const Observed& step) {
  const bool syncs = sparseloco_syncs(step.options, step.iteration);
  Exact global = step.before(0, "global");
  if (syncs) {
    global = global - (step.number("outer_lr") *
                       step.mean([&](int rank) { return step.shown(rank, "sent"); }));
  }
  const Exact decrease = step.mean([&](int rank) {
    const Exact local = after_local_step(step, rank);
    if (syncs) {
      step.require({"owed", "what is compressed is not the pseudo-gradient plus the residual"},
                   rank, sparseloco_owed(step, rank), step.shown(rank, "owed"));
      require_quantised(step, rank);
    }
    step.require_state(rank, "global", global);
    step.require_state(rank, "weights", syncs ? global : local);
    return (step.before(rank, "weights") - local) + (syncs ? local - global : step.zeros());
  });
  step.require_result((1 / step.number("lr")) * decrease);
}

/// sent + new residual = decay * old residual + pseudo-gradient
void sparseloco_balance(const Observed& step) {
  const bool syncs = sparseloco_syncs(step.options, step.iteration);
  for (int rank = 0; rank < step.ranks(); ++rank) {
    step.require(
        {"residual-lost", "what was sent and the new residual do not add up to what the rank owed"},
        rank, syncs ? sparseloco_owed(step, rank) : step.before(rank, "residual"),
        step.after(rank, "residual") + (syncs ? step.shown(rank, "sent") : step.zeros()));
  }
}

Guarantees sparseloco_guarantees(const BucketInfo& info) {
  Guarantees guarantees = optimizer_guarantees(info, sparseloco_formula, sparseloco_balance);
  guarantees.idle_reason = before_first_sync(info);
  guarantees.payload_bytes = 0;
  for (const Slot& slot : info.bucket.slots) {
    if (slot.size > 0 && sparseloco_syncs(info.options, info.iteration)) {
      const Tiles tiles(slot, info.options);
      *guarantees.payload_bytes += 16 + divide_up(14 * tiles.count * tiles.k, 8);
    }
  }
  return guarantees;
}

}  // namespace
}  // namespace laws
}  // namespace gradrig::reference

namespace gradrig {

void register_sparseloco(std::vector<Method>& all) {
  all.push_back(reference::reference_method(
      {.name = "sparseloco",
       .summary = "An optimiser: local steps, then the top k of their changes in two bits",
       .options = reference::local_step_options(
           {{"outer_lr", Option::Number{1e-6, 10}, "0.4", "Of the outer step", {"0.4", "1"}},
            reference::decay_option("decay", "0.95",
                                    "What the residual is multiplied by at each sync"),
            {"tile", Option::Integer{1, 64}, "64", "The longest side of a tile", {"64", "4", "1"}},
            {"k",
             Option::Integer{1, 4096},
             "64",
             "Values that each tile sends",
             {"64", "1", "5"}}}),
       .contract = reference::laws::sparseloco_guarantees,
       .is_optimizer = true},
      factory<reference::SparseLoco>()));
}

}  // namespace gradrig
