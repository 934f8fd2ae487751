#include "reference/codecs/fenced.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <gradrig/wire.hpp>
#include <span>
#include <stdexcept>
#include <vector>

namespace gradrig::reference {
namespace {

/// Returns a fence of at least `size` bytes. For floats it is -0, so that even adding 0 shows.
const std::uint8_t* fence_for(DType dtype, std::size_t size) {
  thread_local std::array<std::vector<std::uint32_t>, 2> fences;
  const bool packed = dtype == DType::uint8;
  std::vector<std::uint32_t>& words = fences[packed ? 1 : 0];
  words.resize(std::max(words.size(), (size + 3) / 4), packed ? 0xA5A5A5A5 : 0x80000000);
  return reinterpret_cast<const std::uint8_t*>(words.data());
}

class FencedCopy {
 public:
  FencedCopy(const Tensor& original, const Chunk& chunk)
      : original_(original),
        all_(Tensor::uninitialized(DType::uint8, length() + (8 * chunk.size) + 1024)),
        fence_(bytes_of(all_) + length(), all_.size() - length()) {
    std::copy_n(fence_for(original.dtype(), fence_.size()), fence_.size(), fence_.begin());
    tensor().assign(original);
  }

  [[nodiscard]] Tensor tensor() const { return all_.slice(0, length()).view_as(original_.dtype()); }

  void copy_back(std::string_view complaint) const {
    const std::span intact(fence_for(original_.dtype(), fence_.size()), fence_.size());
    if (std::memcmp(fence_.data(), intact.data(), intact.size()) != 0) {
      const auto last = std::mismatch(fence_.rbegin(), fence_.rend(), intact.rbegin()).first;
      throw std::out_of_range(fmt::format("{}: it has {} bytes, and byte {} was written", complaint,
                                          length(), &*last - bytes_of(all_)));
    }
    original_.assign(tensor());
  }

 private:
  [[nodiscard]] std::int64_t length() const { return static_cast<std::int64_t>(original_.bytes()); }

  Tensor original_;
  Tensor all_;
  std::span<std::uint8_t> fence_;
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
