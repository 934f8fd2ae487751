// DeMo: each rank sends the largest cosine coefficients of its momentum, and all take a step by the
// sign of what they receive.
#include <gradrig/wire.hpp>
#include <map>
#include <numbers>

#include "reference/method.hpp"
#include "reference/optimizers/laws.hpp"
#include "reference/optimizers/tiles.hpp"

namespace gradrig::reference {
namespace {

/// A tile's message is k ascending indices of this size, and then k values.
constexpr int kDemoIndexBytes = 2;

class Demo final : public Optimizer {
 public:
  using Optimizer::Optimizer;

 private:
  Task step(Update& update) override {
    co_await update.share_overflow();
    if (update.overflowed) {
      co_return;
    }
    const Tiles tiles(update.slot, options());
    const std::int64_t tile_bytes = (kDemoIndexBytes + kScalarBytes) * tiles.k;
    Floats& momentum = update.state("momentum");
    momentum = (number("decay") * momentum) + (number("lr") * update.gradient);

    Tensor messages = Tensor::uninitialized(DType::uint8, tiles.count * tile_bytes);
    for (std::int64_t t = 0; t < tiles.count; ++t) {
      const Tensor message = messages.slice(t * tile_bytes, tile_bytes);
      encode(tiles,
             product(basis(tiles.height), tiles.of(momentum, t), basis(tiles.width).transpose()),
             message);
      tiles.of(momentum, t) -= decode(tiles, {message});
    }
    co_await update.gather(messages, tiles.count * tiles.k);

    Floats mean(update.slot.size);
    for (std::int64_t t = 0; t < tiles.count; ++t) {
      std::vector<Tensor> received;
      received.reserve(update.ranks);
      for (int rank = 0; rank < update.ranks; ++rank) {
        received.push_back(messages.slice(((rank * tiles.count) + t) * tile_bytes, tile_bytes));
      }
      tiles.of(mean, t) = decode(tiles, received);
    }
    update.descend(mean.sign());
  }

  static void encode(const Tiles& tiles, const Tile& coefficients, const Tensor& message) {
    CodeWriter indices(bytes_of(message), 8 * kDemoIndexBytes);
    for (std::int64_t i = 0; const std::uint32_t index : tiles.top_k(coefficients)) {
      indices.put(index);
      put_scalar(bytes_of(message) + (kDemoIndexBytes * tiles.k), i++, coefficients(index));
    }
  }

  /// Each coefficient is the mean over the messages that hold it.
  Tile decode(const Tiles& tiles, const std::vector<Tensor>& messages) {
    Tile sums = Tile::Zero(tiles.height, tiles.width);
    Tile senders = sums;
    for (const Tensor& message : messages) {
      for (std::int64_t i = 0; i < tiles.k; ++i) {
        const std::uint32_t index = code_at(bytes_of(message), i, 8 * kDemoIndexBytes);
        sums(index) += scalar_at(bytes_of(message) + (kDemoIndexBytes * tiles.k), i);
        ++senders(index);
      }
    }
    return product(basis(tiles.height).transpose(), sums.cwiseQuotient(senders.cwiseMax(1)),
                   basis(tiles.width));
  }

  /// Uses lazyProduct, since Eigen's blocked product rounds differently with each cache size.
  static Tile product(const Tile& left, const Tile& middle, const Tile& right) {
    const Eigen::MatrixXd first =
        left.cast<double>().eval().lazyProduct(Eigen::MatrixXd(middle.cast<double>()));
    return first.lazyProduct(Eigen::MatrixXd(right.cast<double>())).cast<float>();
  }

  /// The orthonormal cosine transform of n values. Row f has the frequency f.
  const Tile& basis(std::int64_t n) {
    const auto [entry, is_new] = bases_.try_emplace(n);
    if (is_new) {
      entry->second =
          Tile::NullaryExpr(n, n, [size = static_cast<double>(n)](Eigen::Index f, Eigen::Index j) {
            const double angle =
                std::numbers::pi * static_cast<double>(((2 * j) + 1) * f) / (2 * size);
            return static_cast<float>(std::sqrt((f == 0 ? 1 : 2) / size) * std::cos(angle));
          });
    }
    return entry->second;
  }

  std::map<std::int64_t, Tile> bases_;
};

}  // namespace

namespace laws {
namespace {

/// The transform of a parameter's tiles. Each coefficient takes the place of an element.
class CosineTiles {
 public:
  explicit CosineTiles(const Observed& step)
      : step_(step),
        cut_(step.slot, step.options.integer("tile")),
        k_(std::min(step.options.integer("k"), std::ssize(cut_.tiles.front()))),
        down_(cosines(std::ssize(cut_.tiles.front()) / cut_.width)),
        across_(cosines(cut_.width)) {}

  [[nodiscard]] Exact forward(const Exact& values) const { return apply(values, down_, across_); }
  [[nodiscard]] Exact inverse(const Exact& coefficients) const {
    return apply(coefficients, down_.transpose(), across_.transpose());
  }

  /// The coefficients in a rank's message. `listed` gets a 1 for each.
  [[nodiscard]] Exact sent(int rank, Eigen::ArrayXd& listed) const {
    const Tensor message = step_.evidence(rank, "message");
    step_.comparison.tally.require_near(
        {"message-length", "the message's length in bytes is not its formula's"},
        {rank, step_.slot.name}, static_cast<double>(6 * k_ * std::ssize(cut_.tiles)),
        static_cast<double>(message.size()), 0);
    Eigen::ArrayXd values = listed = Eigen::ArrayXd::Zero(step_.slot.size);
    for (const std::uint8_t* bytes = bytes_of(message);
         const std::vector<std::int64_t>& tile : cut_.tiles) {
      for (std::int64_t i = 0, last = -1; i < k_; ++i) {
        const std::int64_t index = bytes[2 * i] + (256 * bytes[(2 * i) + 1]);
        if (index <= std::exchange(last, index) || index >= std::ssize(tile)) {
          throw Violation({"indices", "a tile's indices do not ascend within it"},
                          {rank, step_.slot.name});
        }
        values[tile[index]] = scalar_at(bytes + (2 * k_), i);
        listed[tile[index]] = 1;
      }
      bytes += 6 * k_;
    }
    return Exact(values);
  }

  /// Allows rounding to swap two coefficients of nearly equal magnitude.
  void require_largest(int rank, const Exact& all, const Eigen::ArrayXd& listed) const {
    for (const std::vector<std::int64_t>& tile : cut_.tiles) {
      const Eigen::ArrayXd sizes = all.values(tile).abs();
      const Eigen::ArrayXd kept = listed(tile);
      const double excess =
          (kept == 0).select(sizes, 0).maxCoeff() - (kept == 1).select(sizes, HUGE_VAL).minCoeff();
      step_.comparison.tally.require_near(
          {"not-largest", "a tile keeps back a larger coefficient than it sends"},
          {rank, step_.slot.name, tile.front()}, 0, std::max(excess, 0.0),
          2 * step_.slack(all.magnitudes[tile.front()]));
    }
  }

 private:
  static Eigen::MatrixXd cosines(std::int64_t n) {
    const Eigen::VectorXd places = Eigen::VectorXd::LinSpaced(n, 0, static_cast<double>(n - 1));
    const Eigen::MatrixXd angles =
        places * (places.array() + 0.5).matrix().transpose() * std::numbers::pi / n;
    return angles.array().cos().matrix().rowwise().normalized();
  }

  /// No coefficient is off by more than a few roundings of its tile's norm.
  [[nodiscard]] Exact apply(Exact x, const Eigen::MatrixXd& down,
                            const Eigen::MatrixXd& across) const {
    for (const std::vector<std::int64_t>& tile : cut_.tiles) {
      const Eigen::MatrixXd transposed = x.values(tile).reshaped(across.rows(), down.rows());
      x.values(tile) = (across * transposed * down.transpose()).reshaped();
      x.magnitudes(tile) = (x.magnitudes(tile) + 0x1p-126).matrix().norm();
    }
    return x;
  }

  const Observed& step_;
  TileIndices cut_;
  std::int64_t k_;
  Eigen::MatrixXd down_;
  Eigen::MatrixXd across_;
};

Exact demo_owed(const Observed& step, int rank) {
  return (step.number("decay") * step.before(rank, "momentum")) +
         (step.number("lr") * step.gradient(rank));
}

void demo_formula(const Observed& step) {
  if (step.overflowed()) {
    return step.require_skipped();
  }
  const CosineTiles tiles(step);
  Exact sums = step.zeros();
  Eigen::ArrayXd senders = sums.values;
  for (int rank = 0; rank < step.ranks(); ++rank) {
    Eigen::ArrayXd listed;
    const Exact sent = tiles.sent(rank, listed);
    const Exact all = tiles.forward(demo_owed(step, rank));
    step.require({"coefficient", "a value that was sent is not the momentum's coefficient"}, rank,
                 {listed * all.values, all.magnitudes}, sent);
    tiles.require_largest(rank, all, listed);
    step.require_values_sent(rank, listed.count());
    sums = sums + sent;
    senders += listed;
  }
  const Exact mean =
      tiles.inverse({sums.values / senders.max(1), sums.magnitudes / senders.max(1)});
  // Within rounding of zero, any sign is right.
  Eigen::ArrayXd signs = step.result().values.sign();
  for (std::int64_t i = 0; i < step.slot.size; ++i) {
    if (std::abs(mean.values[i]) > step.slack(mean.magnitudes[i])) {
      signs[i] = std::copysign(1.0, mean.values[i]);
    }
  }
  step.require_result(Exact(signs));
  for (int rank = 0; rank < step.ranks(); ++rank) {
    step.require_state(rank, "weights",
                       step.before(rank, "weights") - (step.number("lr") * Exact(signs)));
  }
}

/// sent + new momentum = decay * old momentum + lr * gradient
void demo_balance(const Observed& step) {
  if (step.overflowed()) {
    return step.require_skipped();
  }
  const CosineTiles tiles(step);
  for (int rank = 0; rank < step.ranks(); ++rank) {
    Eigen::ArrayXd listed;
    step.require(
        {"momentum-lost", "what was sent and the new momentum do not add up to what the rank owed"},
        rank, demo_owed(step, rank),
        tiles.inverse(tiles.sent(rank, listed)) + step.after(rank, "momentum"));
  }
}

Guarantees demo_guarantees(const BucketInfo& info) {
  Guarantees guarantees = optimizer_guarantees(info, demo_formula, demo_balance);
  guarantees.payload_bytes = 0;
  for (const Slot& slot : info.bucket.slots) {
    if (slot.size > 0) {
      const Tiles tiles(slot, info.options);
      *guarantees.payload_bytes += 6 * tiles.count * tiles.k;
    }
  }
  return guarantees;
}

}  // namespace
}  // namespace laws
}  // namespace gradrig::reference

namespace gradrig {

void register_demo(std::vector<Method>& all) {
  all.push_back(reference::reference_method(
      {.name = "demo",
       .summary = "An optimiser: the largest cosine coefficients of each rank's momentum",
       .options =
           {reference::learning_rate_option("0.001"),
            reference::decay_option("decay", "0.999",
                                    "What the momentum is multiplied by at each step"),
            {"tile", Option::Integer{1, 256}, "64", "The longest side of a tile", {"64", "4", "1"}},
            {"k",
             Option::Integer{1, 65'536},
             "32",
             "Coefficients that each tile sends",
             {"32", "1", "5"}}},
       .contract = reference::laws::demo_guarantees,
       .is_optimizer = true},
      factory<reference::Demo>()));
}

}  // namespace gradrig
