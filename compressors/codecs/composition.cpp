#include "compressors/codecs/composition.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <gradrig/error.hpp>
#include <limits>
#include <utility>

#include "sim/base/text.hpp"
#include "sim/scenario/layouts.hpp"
#include "sim/scenario/model.hpp"

namespace gradrig {
namespace {

constexpr std::array kExchangeWords{"all-reduce", "all-gather", "uneven-gather", "all-to-all",
                                    "two-level"};

const char* word_for(CodecSpec::Exchange exchange) {
  return kExchangeWords[static_cast<std::size_t>(exchange)];
}

bool feeds_back(CodecSpec::Memory memory) {
  return memory == CodecSpec::Memory::residual || memory == CodecSpec::Memory::momentum;
}

std::vector<Option> memory_options(CodecSpec::Memory memory) {
  if (memory == CodecSpec::Memory::average) {
    return {{"beta",
             Option::Number{0, 0.9999999},
             "0.9",
             "Decay of the average whose signs are sent",
             {"0.9", "0", "0.5"}}};
  }
  if (memory != CodecSpec::Memory::momentum) {
    return {};
  }
  return {
      {"momentum",
       Option::Number{0, 0.9999999},
       "0.9",
       "It is in the result, so the optimiser must add none",
       {"0.9", "0", "0.5"}},
      {"nesterov", Option::Flag{}, "false", "Use Nesterov's momentum", {"false", "true"}},
      {"masking", Option::Flag{}, "true", "Zero the momentum of what is sent", {"true", "false"}},
      {"clip",
       Option::Number{0, 1e18},
       "0",
       "Each rank clips a tensor's norm to this over the root of the ranks; 0 is off",
       {"0", "1", "20"}},
  };
}

/// Says why the exchange cannot carry such messages. Null if it can.
const char* objection(CodecSpec::Exchange exchange, CodecSpec::Message message) {
  const bool counted = message == CodecSpec::Message::counted_list;
  if (exchange == CodecSpec::Exchange::all_reduce && message != CodecSpec::Message::linear) {
    return message == CodecSpec::Message::packed
               ? "a sum of packed codes and scales does not decode to the sum of the values"
               : "each rank chooses other indices, so the sum would add unrelated values";
  }
  if (counted != (exchange == CodecSpec::Exchange::uneven_gather)) {
    return counted ? "its messages differ in length between the ranks"
                   : "its messages have one length, and carry no count";
  }
  return nullptr;
}

[[noreturn]] void refuse_exchange(const Composition& parts, std::string_view reason) {
  throw UnsupportedError(fmt::format("{} cannot use exchange={}: {}; use exchange={}",
                                     parts.spec.name, word_for(parts.exchange), reason,
                                     word_for(parts.spec.exchange)));
}

CodecSpec::Memory memory_of(const CodecSpec& spec, const Options& options) {
  bool wanted = options.flag("error_feedback");
  if (!spec.feedback_is_optional) {
    if (wanted != feeds_back(spec.memory)) {
      const char* why_no_feedback =
          spec.votes ? "a vote has no size, so nothing says what was left unsent; use ef-signsgd"
                     : "the method has none; leave the option out";
      throw UnsupportedError(
          fmt::format("{} cannot have error_feedback={}: {}", spec.name, wanted,
                      wanted ? why_no_feedback
                             : "its feedback is part of the algorithm; leave the option out"));
    }
    return spec.memory;
  }
  if (!options.given("error_feedback") && !spec.unbiased_with.empty()) {
    wanted = wanted && !options.flag(spec.unbiased_with);
  }
  return wanted ? CodecSpec::Memory::residual : CodecSpec::Memory::none;
}

}  // namespace

std::vector<Option> options_of(const CodecSpec& spec) {
  std::vector<Option> all = spec.options;
  for (Option& option : memory_options(spec.memory)) {
    all.push_back(std::move(option));
  }
  if (spec.votes) {
    all.push_back({"tie", Option::Integer{0, 1}, "0", "The result of an even vote", {"0", "1"}});
  }
  if (spec.exchange == CodecSpec::Exchange::two_level) {
    all.push_back({"ranks_per_node",
                   Option::Integer{1, kMaxRanks, "auto"},
                   "auto",
                   "Ranks that share a node, or auto for as many as there are nodes, or fewer",
                   {"auto", "2", "1", "4"}});
  }
  const std::string usual = feeds_back(spec.memory) ? "true" : "false";
  all.push_back(
      {"error_feedback", Option::Flag{}, usual, "Add what was not sent to the next gradient"});
  if (spec.feedback_is_optional) {
    all.back().samples = {usual, "true", "false"};
  }
  if (!spec.whole_bucket) {
    all.push_back({"scope",
                   Option::Choice{{"tensor", "bucket"}},
                   "tensor",
                   "What is compressed as one vector",
                   {"tensor", "bucket"}});
  }
  all.push_back({"exchange", Option::Choice{{kExchangeWords.begin(), kExchangeWords.end()}},
                 word_for(spec.exchange), "How the messages travel"});
  if (spec.message == CodecSpec::Message::linear ||
      spec.exchange == CodecSpec::Exchange::all_to_all) {
    all.back().samples = {word_for(spec.exchange), "all-gather"};
  }
  all.push_back({"seed",
                 Option::Integer{0, std::numeric_limits<std::int64_t>::max()},
                 "0",
                 "Fixes the random draws",
                 {"0", "1", "2026"}});
  all.push_back({"start_iter",
                 Option::Integer{0, kMaxIterations},
                 "0",
                 "Iterations of plain all-reduce before compression starts",
                 {"0", "1", "2"}});
  return all;
}

Composition::Composition(const CodecSpec& spec, const Options& options)
    : spec(spec),
      options(options),
      exchange(static_cast<CodecSpec::Exchange>(
          std::ranges::find(kExchangeWords, options.choice("exchange")) - kExchangeWords.begin())),
      memory(memory_of(spec, options)),
      whole_bucket(spec.whole_bucket || options.choice("scope") == "bucket"),
      start_iter(options.integer("start_iter")) {
  if (const char* reason = objection(exchange, spec.message)) {
    refuse_exchange(*this, reason);
  }
  if (exchange == CodecSpec::Exchange::two_level &&
      (spec.exchange != exchange || memory != CodecSpec::Memory::none)) {
    refuse_exchange(*this, "that needs the option ranks_per_node, and no error feedback");
  }
  if (memory == CodecSpec::Memory::momentum && spec.message != CodecSpec::Message::list &&
      spec.message != CodecSpec::Message::counted_list) {
    throw UnsupportedError(spec.name +
                           " cannot mask a momentum: its messages do not list what was sent");
  }
  if (whole_bucket && memory == CodecSpec::Memory::momentum) {
    throw UnsupportedError(
        spec.name +
        " cannot have scope=bucket: it clips, and chooses the dense path, tensor by "
        "tensor; use scope=tensor");
  }
  if (whole_bucket && exchange == CodecSpec::Exchange::all_to_all &&
      memory != CodecSpec::Memory::none) {
    throw UnsupportedError(
        spec.name +
        " cannot have scope=bucket with error feedback and all-to-all: a rebuild would "
        "give a segment's residual to another rank; use exchange=all-gather");
  }
}

Chunk Composition::chunk_of(const Slot& place, DType dtype, std::int64_t iteration, int rank,
                            int ranks, int stage) const {
  const std::int64_t seed = options.integer("seed");
  return {.unit = place.id,
          .size = place.size,
          .columns = place.columns(),
          .dimensions = place.shape.size(),
          .dtype = dtype,
          .step = std::max<std::int64_t>(0, iteration - start_iter),
          .ranks = ranks,
          .own = CounterRng(seed, iteration, place.id, rank + 1, stage),
          .shared = CounterRng(seed, iteration, place.id, 0, stage),
          .sides = {place.rows(), place.shape.size() < 2 ? 1 : place.shape[1]}};
}

std::vector<CodedUnit> Composition::units(const BucketLayout& bucket, DType dtype,
                                          std::int64_t iteration, int rank, int ranks) const {
  if (dtype == DType::float64) {
    throw UnsupportedError(
        fmt::format("{} computes in float32, so it refuses float64 parameters; use --dtype float32",
                    spec.name));
  }
  std::vector<CodedUnit> all;
  const auto add = [&](const Slot& place, std::size_t first_slot, std::size_t slots) {
    if (place.size == 0) {
      return;
    }
    try {
      if (!std::in_range<std::uint32_t>(place.size)) {
        throw UnsupportedError("indices have 32 bits; use smaller buckets");
      }
      const Chunk chunk = chunk_of(place, dtype, iteration, rank, ranks);
      all.push_back({place, first_slot, std::span(bucket.slots).subspan(first_slot, slots), chunk,
                     spec.format(options, chunk)});
    } catch (const UnsupportedError& refusal) {
      throw UnsupportedError(fmt::format("{} refuses {}, of {}: {}", spec.name, quote(place.name),
                                         counted(place.size, "element"), refusal.what()));
    }
    if (const Format& format = all.back().format;
        has_segments() && !format.dense && format.block == 0) {
      refuse_exchange(*this, "its messages cannot be cut into a segment for each rank");
    }
  };
  if (whole_bucket) {
    add(whole_of(bucket), 0, bucket.slots.size());
  }
  for (std::size_t i = 0; !whole_bucket && i < bucket.slots.size(); ++i) {
    add(bucket.slots[i], i, 1);
  }
  return all;
}

float Composition::clip_limit(int ranks) const {
  const double clip = memory == CodecSpec::Memory::momentum ? options.number("clip") : 0;
  return clip == 0 ? HUGE_VALF : static_cast<float>(clip / std::sqrt(ranks));
}

int ranks_per_node(const Options& options, int ranks) {
  auto size = static_cast<int>(std::min<std::int64_t>(options.integer("ranks_per_node"), ranks));
  if (size == 0) {
    size = static_cast<int>(std::sqrt(ranks));
    while (ranks % size != 0) {
      --size;
    }
  } else if (ranks % size != 0) {
    throw UnsupportedError(
        fmt::format("{} ranks do not fill whole nodes of ranks_per_node={}", ranks, size));
  }
  return size;
}

std::int64_t segment_length(const CodedUnit& unit) {
  const std::int64_t block = unit.format.block;
  return block * divide_up(divide_up(unit.chunk.size, block), unit.chunk.ranks);
}

Chunk segment_of(const CodedUnit& unit, Chunk whole, int owner) {
  const std::int64_t length = segment_length(unit);
  whole.first = std::min(owner * length, whole.size);
  whole.size = std::min(length, whole.size - whole.first);
  return whole;
}

}  // namespace gradrig
