#include "emulator/compiler/items.hpp"

namespace gradrig::compiler {
namespace {

/// What the tokens of one declaration have shown so far.
struct Scan {
  std::string name;
  bool is_kernel = false;
  bool is_class = false;
  bool is_namespace = false;
  bool has_parameters = false;
  bool has_initialiser = false;
  bool has_colon = false;  ///< A colon starts base classes or member initialisers.

  [[nodiscard]] bool has_name() const { return has_parameters || has_initialiser || has_colon; }
};

/// Scans one token other than `;` or `{`, and returns the index of the last token it consumed.
std::size_t scan_token(const Syntax& in, std::size_t at, Scan& scan) {
  if (in.is_attribute(at)) {
    return in.closing(at + 1);
  }
  if (in.is(at, {"operator"}) && !scan.has_name()) {
    const std::size_t last = in.find(at + 2, {"("}) - 1;
    scan.name = in.text(at, last + 1);
    return last;
  }
  if (in.is(at, {"<"}) && !scan.has_initialiser) {
    const std::size_t last = in.closing_angle(at);
    scan.name += scan.has_name() ? "" : in.text(at, last + 1);
    return std::max(last, at);
  }
  if (in.is(at, {"("}) && !scan.has_name()) {
    scan.has_parameters = true;
    // A kernel's fallback often leaves its parameters unnamed.
    scan.name += scan.is_kernel ? "" : in.text(at, in.closing(at) + 1);
  } else if (in[at].is_word() && !scan.has_name()) {
    scan.is_kernel |= in.is(at, {"__global__"});
    scan.is_class |= in.is(at, {"struct", "class", "union"}) && !in.is(at - 1, {"enum"});
    scan.is_namespace |= in.is(at, {"namespace"});
    scan.name = (scan.is_namespace ? "namespace " : "") + in[at].text;
  }
  scan.has_initialiser |= in.is(at, {"="}) && !scan.has_parameters;
  scan.has_colon |= in.is(at, {":"}) && !in.is(at - 1, {":"}) && !in.is(at + 1, {":"});
  return in.closing(at);
}

Item item_at(const Syntax& in, std::size_t begin, std::size_t end) {
  if (in.is(begin, {"public", "protected", "private"})) {
    return {begin, begin + 2, Item::Kind::other, 0, in[begin].text};
  }
  Item item{begin, end};
  Scan scan;
  std::size_t at = begin;
  for (; at < end && !in.is(at, {";"}); ++at) {
    if (!in.is(at, {"{"})) {
      at = scan_token(in, at, scan);
      continue;
    }
    const bool is_linkage = at == begin + 2 && in[begin + 1].text.starts_with('"');
    const bool initialises_member = scan.has_colon && !in.is(at - 1, {")", "}"});
    if (scan.is_namespace || is_linkage) {
      return {begin, in.closing(at) + 1, Item::Kind::scope, at,
              is_linkage ? "namespace of a linkage" : scan.name};
    }
    if (scan.has_parameters && !initialises_member) {
      return {begin, in.closing(at) + 1, Item::Kind::function, at, scan.name};
    }
    if (scan.is_class && !scan.has_parameters && !scan.has_initialiser) {
      item.kind = Item::Kind::scope;
      item.body = item.body == 0 ? at : item.body;
    }
    at = in.closing(at);
  }
  item.end = std::min(at + 1, end);
  item.name = scan.name;
  return item;
}

}  // namespace

std::vector<Item> items_in(const Syntax& syntax, std::size_t begin, std::size_t end) {
  std::vector<Item> items;
  while (begin < end) {
    items.push_back(item_at(syntax, begin, end));
    begin = items.back().end = std::min(items.back().end, end);
  }
  return items;
}

}  // namespace gradrig::compiler
