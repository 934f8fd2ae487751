#include "compressors/codecs/specs.hpp"

#include "sim/base/text.hpp"

namespace gradrig {

const std::vector<Design>& designs() {
  static const std::vector<Design> all = [] {
    std::vector<Design> list;
    for (const std::vector<Design>& family :
         {sparse_designs(), quantiser_designs(), sign_designs()}) {
      list.insert(list.end(), family.begin(), family.end());
    }
    return list;
  }();
  return all;
}

const Design& design_named(std::string_view name) { return find_named("hook", name, designs()); }

}  // namespace gradrig
