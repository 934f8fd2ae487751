#include "reference/codecs/fenced.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <gradrig/wire.hpp>
#include <stdexcept>

namespace gradrig::reference {
namespace {

/// Minus zero as a float32, so that adding even a zero to it shows.
constexpr std::array<std::uint8_t, 4> kFence{0, 0, 0, 0x80};

class FencedCopy {
 public:
  FencedCopy(const Tensor& original, const Chunk& chunk)
      : original_(original),
        all_(Tensor::uninitialized(DType::uint8, length() + (8 * chunk.size) + 1024)) {
    for (std::int64_t i = length(); i < all_.size(); ++i) {
      bytes_of(all_)[i] = fence_at(i);
    }
    tensor().assign(original);
  }

  [[nodiscard]] Tensor tensor() const { return all_.slice(0, length()).view_as(original_.dtype()); }

  void copy_back(std::string_view complaint) const {
    for (std::int64_t i = all_.size() - 1; i >= length(); --i) {
      if (bytes_of(all_)[i] != fence_at(i)) {
        throw std::out_of_range(
            fmt::format("{}: it has {} bytes, and byte {} was written", complaint, length(), i));
      }
    }
    original_.assign(tensor());
  }

 private:
  [[nodiscard]] std::int64_t length() const { return static_cast<std::int64_t>(original_.bytes()); }
  [[nodiscard]] std::uint8_t fence_at(std::int64_t i) const {
    return original_.dtype() == DType::uint8 ? 0xA5 : kFence[i % kFence.size()];
  }

  Tensor original_;
  Tensor all_;
};

class Fenced final : public Codec {
 public:
  explicit Fenced(std::unique_ptr<Codec> codec) : codec_(std::move(codec)) {}

  void measure(const Chunk& chunk, const Tensor& values) override {
    codec_->measure(chunk, values);
  }

  void encode(const Chunk& chunk, const Tensor& values, const Tensor& message) override {
    std::fill_n(bytes_of(message), message.size(), 0xFF);
    const FencedCopy copy(message, chunk);
    codec_->encode(chunk, FencedCopy(values, chunk).tensor(), copy.tensor());
    copy.copy_back("encode overran the message, so Format::bytes may be too small");
  }

  void decode(const Chunk& chunk, const Tensor& message, float sign, const Tensor& sum) override {
    const FencedCopy copy(sum, chunk);
    codec_->decode(chunk, FencedCopy(message, chunk).tensor(), sign, copy.tensor());
    copy.copy_back("decode overran the sum");
  }

 private:
  std::unique_ptr<Codec> codec_;
};

}  // namespace

CodecFactory fenced(const CodecFactory& codec) {
  return [codec](const HookSetup& setup) { return std::make_unique<Fenced>(codec(setup)); };
}

}  // namespace gradrig::reference
