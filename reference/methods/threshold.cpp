// The values whose magnitude reaches a fixed threshold.

#include "reference/codecs/lists.hpp"
#include "reference/method.hpp"

namespace gradrig::reference {
namespace {

Format threshold_format(const Options& options, const Chunk& chunk) {
  return {.bytes = kScalarBytes + (kListEntryBytes * chunk.size),
          .contraction = 0,
          .floor = static_cast<float>(options.number("threshold"))};
}

class Threshold final : public ListCodec {
 public:
  explicit Threshold(const HookSetup& setup)
      : least_(magnitude_key(static_cast<float>(setup.options.number("threshold")))) {}

  void encode(const Chunk& /*chunk*/, const Tensor& values, const Tensor& message) override {
    put_counted_list(message, magnitudes_reaching(values, least_), values);
  }

 private:
  std::uint32_t least_;
};

CodecSpec threshold_spec() {
  return {.name = "threshold",
          .summary = "The values whose magnitude reaches a threshold",
          .options = {{"threshold",
                       Option::Number{0x1p-126, 1e38},
                       "0.01",
                       "The least magnitude that is sent",
                       {"1", "0.01", "0.75", "3"}}},
          .format = threshold_format,
          .message = CodecSpec::Message::counted_list,
          .exchange = CodecSpec::Exchange::uneven_gather,
          .memory = CodecSpec::Memory::residual};
}

}  // namespace

namespace laws {
namespace {

Decoded threshold_round_trip(const Options& options, const Chunk& /*chunk*/,
                             const Eigen::ArrayXf& values) {
  const auto sent = values.abs() >= static_cast<float>(options.number("threshold"));
  return {sent.select(values, 0), sent.count()};
}

}  // namespace
}  // namespace laws
}  // namespace gradrig::reference

namespace gradrig {

void register_threshold(std::vector<Method>& all) {
  all.push_back(reference::codec_method(reference::threshold_spec(),
                                        make_codec<reference::Threshold>,
                                        {.round_trip = reference::laws::threshold_round_trip}));
}

}  // namespace gradrig
