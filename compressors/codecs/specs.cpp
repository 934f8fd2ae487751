#include "compressors/codecs/specs.hpp"

#include "sim/base/text.hpp"

namespace gradrig {

const std::vector<CodecSpec>& specs() {
  static const std::vector<CodecSpec> all = [] {
    std::vector<CodecSpec> list;
    for (const std::vector<CodecSpec>& family : {sparse_specs(), quantiser_specs(), sign_specs()}) {
      list.insert(list.end(), family.begin(), family.end());
    }
    return list;
  }();
  return all;
}

const CodecSpec& spec_named(std::string_view name) { return find_named("hook", name, specs()); }

}  // namespace gradrig
