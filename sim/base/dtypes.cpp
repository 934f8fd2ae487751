#include "sim/base/dtypes.hpp"

#include <array>
#include <limits>

#include "sim/base/storage.hpp"
#include "sim/base/text.hpp"

namespace gradrig {
namespace {

// A bare "float" is PyTorch's, not NumPy's. A bare "f8" might be an 8-bit float.
constexpr std::array<std::pair<std::string_view, DType>, 20> kSpellings{{
    {"float64", DType::float64}, {"fp64", DType::float64},      {"f64", DType::float64},
    {"double", DType::float64},  {"float32", DType::float32},   {"fp32", DType::float32},
    {"f32", DType::float32},     {"float", DType::float32},     {"single", DType::float32},
    {"float16", DType::float16}, {"fp16", DType::float16},      {"f16", DType::float16},
    {"half", DType::float16},    {"bfloat16", DType::bfloat16}, {"bf16", DType::bfloat16},
    {"<f8", DType::float64},     {"<f4", DType::float32},       {"<f2", DType::float16},
    {"f4", DType::float32},      {"f2", DType::float16},
}};

/// Wrappers to strip, outermost first, as in dtype('<f4'), <class 'numpy.float32'> and
/// torch.cuda.HalfTensor.
constexpr auto kWrappings =
    std::to_array<std::pair<std::string_view, std::string_view>>({{"dtype('", "')"},
                                                                  {"dtype(", ")"},
                                                                  {"<class '", "'>"},
                                                                  {"torch.", ""},
                                                                  {"cuda.", ""},
                                                                  {"numpy.", ""},
                                                                  {"np.", ""},
                                                                  {"", "tensor"}});

}  // namespace

std::optional<DType> parse_dtype(std::string_view text) {
  const std::string lower = lowercase(trim(text));
  std::string_view word = lower;
  for (const auto& [open, close] : kWrappings) {
    if (word.size() > open.size() + close.size() && word.starts_with(open) &&
        word.ends_with(close)) {
      word = word.substr(open.size(), word.size() - open.size() - close.size());
    }
  }
  for (const auto& [spelling, dtype] : kSpellings) {
    if (word == spelling) {
      return dtype;
    }
  }
  return std::nullopt;
}

bool holds(DType wide, DType narrow) {
  return traits(wide).roundoff <= traits(narrow).roundoff &&
         traits(wide).largest >= traits(narrow).largest;
}

void round_to(DType dtype, std::span<double> values) {
  with_storage(dtype, [&]<typename T>(T /*storage*/) {
    for (double& value : values) {
      value = widen(narrow<T>(value));
    }
  });
}

}  // namespace gradrig
