#include "compressors/powersgd/options.hpp"

#include <fmt/format.h>

#include <gradrig/error.hpp>

#include "sim/base/dtypes.hpp"

namespace gradrig {
namespace {

constexpr std::int64_t kMostIterations = 1'000'000'000;

std::vector<Option> shared_options(const Option& start_iter, const std::string& epsilon_help) {
  return {
      {"rank",
       Option::Integer{1, 4096},
       "1",
       "Columns of the factors P and Q",
       {"1", "2", "3", "4", "6"},
       "matrix_approximation_rank"},
      start_iter,
      {"min_compression_rate",
       Option::Number{0, 1e9},
       "2",
       "A parameter is compressed only if it shrinks by more than this",
       {"0.5", "1", "0", "2"}},
      {"error_feedback",
       Option::Flag{},
       "true",
       "Add what was not sent to the next gradient",
       {"true", "false"},
       "use_error_feedback"},
      {"warm_start",
       Option::Flag{},
       "true",
       "Start from the last iteration's Q",
       {"true", "false"}},
      {"epsilon",
       Option::Number{0, 1e9},
       "0",
       epsilon_help,
       {"0", "1e-8"},
       "orthogonalization_epsilon"},
      {"seed",
       Option::Integer{0, 0xFFFF'FFFF},
       "0",
       "Gives the Q that it gives in PyTorch",
       {"0", "1", "2026"},
       "random_seed"},
      {"batch_tensors_with_same_shape",
       Option::Flag{},
       "false",
       "Draw the Qs of equal shapes together, as PyTorch's option does",
       {"false", "true"}},
      {"stats_every",
       Option::Integer{0, kMostIterations},
       "10000",
       "Iterations between logged statistics",
       {},
       "compression_stats_logging_frequency"},
  };
}

Option start_iter(const std::string& fallback, const std::vector<std::string>& samples) {
  return {"start_iter", Option::Integer{0, kMostIterations},
          fallback,     "Iterations of plain all-reduce before compression starts",
          samples,      "start_powerSGD_iter"};
}

}  // namespace

PowerSgdOptions::PowerSgdOptions(const Options& options)
    : rank(options.integer("rank")),
      start_iter(options.integer("start_iter")),
      min_compression_rate(options.number("min_compression_rate")),
      error_feedback(options.flag("error_feedback")),
      warm_start(options.flag("warm_start")),
      epsilon(options.number("epsilon")),
      seed(options.integer("seed")),
      batch_tensors_with_same_shape(options.flag("batch_tensors_with_same_shape")),
      stats_every(options.integer("stats_every")) {}

std::vector<Option> powersgd_options() {
  std::vector<Option> options = shared_options(start_iter("0", {"0", "1", "2"}),
                                               "A column of P no longer than this counts as zero");
  options.push_back({"state_dtype",
                     Option::Choice{{"bucket", "float16", "bfloat16", "float32", "float64"}},
                     "bucket",
                     "The residual's dtype: the bucket's, or a wider one",
                     {"bucket", "float32", "float64"}});
  return options;
}

std::vector<Option> torch_powersgd_options() {
  std::vector<Option> options = shared_options(start_iter("1000", {"2", "0", "1", "3"}),
                                               "Added to a column's norm; 1e-8 with --ddp 1.8");
  options.push_back({"guard", Option::Flag{}, "true",
                     "Refuse a start_iter below 2 with error feedback or warm start"});
  return options;
}

DType powersgd_residual_dtype(const Options& options, DType dtype) {
  const std::string& choice = options.choice("state_dtype");
  const DType residual = choice == "bucket" ? dtype : parse_dtype(choice).value_or(dtype);
  if (!holds(residual, dtype)) {
    throw UnsupportedError(fmt::format(
        "state_dtype={} cannot hold the residual of a {} bucket; use a wider one, or bucket",
        name_of(residual), name_of(dtype)));
  }
  return residual;
}

}  // namespace gradrig
