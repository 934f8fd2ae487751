#pragma once

#include <array>
#include <gradrig/contract.hpp>
#include <span>

#include "sim/subject/backend.hpp"

namespace gradrig {

/// A compressor with its options and wrapper: the meaning of `[WRAPPER+]NAME[:key=value,...]`.
class HookSpec {
 public:
  /// Throws InputError for a malformed spec. The compressors must outlive this object.
  HookSpec(std::string_view text, std::span<const Compressor> compressors);

  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] const Compressor& compressor() const { return *compressor_; }
  [[nodiscard]] const Options& options() const { return options_; }

  /// Throws UnsupportedError where the contract does.
  [[nodiscard]] Guarantees guarantees(const BucketLayout& bucket, int iteration, int ranks,
                                      DdpVersion ddp) const;
  /// The hook refers to this spec's options. Throws InputError if the back end has no such hook.
  [[nodiscard]] std::unique_ptr<Hook> make_hook(const Backend& backend, DdpVersion ddp,
                                                Device& device, State& state) const;

 private:
  void set_option(std::string_view assignment);

  std::string text_;
  std::optional<DType> cast_;
  const Compressor* compressor_ = nullptr;
  Options options_;
};

/// What a contract guarantees behind a cast to `dtype`.
Guarantees guarantees_behind_cast(const Contract& contract, BucketInfo info, DType dtype);

struct Wrapper {
  std::string_view name;
  DType dtype;
};

inline constexpr std::array<Wrapper, 2> kWrappers{
    {{"fp16", DType::float16}, {"bf16", DType::bfloat16}}};

}  // namespace gradrig
