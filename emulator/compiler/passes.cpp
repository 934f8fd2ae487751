#include "emulator/compiler/passes.hpp"

#include <fmt/format.h>

#include <map>
#include <set>

#include "emulator/compiler/items.hpp"

namespace gradrig::compiler {
namespace {

struct Location {
  std::string_view file;  ///< In quotes.
  int line = 1;
  bool is_of_system = false;

  bool operator==(const Location&) const = default;
};

void for_each_line(std::string_view text, const auto& visit) {
  for (std::size_t end = text.find('\n'); end != std::string_view::npos; end = text.find('\n')) {
    visit(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
}

/// The preprocessed text of the host pass or the device pass.
struct Pass : Syntax {
  explicit Pass(std::string_view text) : Syntax(text) {
    Location now;
    for (std::size_t at = 0; at <= size(); ++at) {
      for_each_line((*this)[at].space, [&](std::string_view line) {
        const std::size_t open = line.find('"');
        const std::size_t end = line.rfind('"') + 1;
        if (line.starts_with("# ") && open != std::string_view::npos) {
          now = {line.substr(open, end - open), std::stoi(std::string(line.substr(2))),
                 line.find('3', end) != std::string_view::npos};
        } else {
          ++now.line;
        }
      });
      locations.push_back(now);
      now.line += static_cast<int>(std::ranges::count((*this)[at].text, '\n'));
    }
  }

  /// Whether any of the words occurs in the range, outside brackets.
  [[nodiscard]] bool has(std::size_t begin, std::size_t end,
                         std::initializer_list<std::string_view> any) const {
    for (std::size_t at = begin; at < end; at = closing(at) + 1) {
      if (is(at, any)) {
        return true;
      }
    }
    return false;
  }

  [[nodiscard]] bool is_for_host(std::size_t begin, std::size_t body) const {
    return has(begin, body, {"__host__"}) || !has(begin, body, {"__device__", "__global__"});
  }

  std::vector<Location> locations;
};

class Merger {
 public:
  Merger(std::string_view of_host, std::string_view of_device)
      : host_(of_host), device_(of_device) {}

  std::string run() && {
    merge(items_in(host_, 0, host_.size()), items_in(device_, 0, device_.size()), true);
    write(device_, device_.size(), device_.size() + 1);
    return std::move(text_);
  }

 private:
  using Items = std::span<const Item>;

  /// The device's text keeps its own line markers, whose nesting the compiler checks.
  void write(const Pass& pass, std::size_t begin, std::size_t end) {
    for (std::size_t at = begin; at < end; ++at) {
      const std::string_view space = pass[at].space;
      if (&pass == &device_) {
        text_ += space;
      } else {
        for_each_line(space, [&](std::string_view line) {
          text_ += line.starts_with("#pragma") ? fmt::format("\n{}\n", line) : "";
        });
        text_ += space.empty() ? "" : " ";
      }
      const Location& own = pass.locations[at];
      if (at == begin || (&pass == &host_ && own != pass.locations[at - 1])) {
        text_ += fmt::format("\n# {} {}{}\n", own.line, own.file, own.is_of_system ? " 3" : "");
      }
      text_ += (&pass == &host_ && names_host_constant(at) ? "gradrig_host_" : "") + pass[at].text;
    }
  }

  [[nodiscard]] bool names_host_constant(std::size_t at) const {
    return host_constants_.contains(host_[at].text) && !host_.is(at - 1, {"."}) &&
           host_.text(at - 2, at) != "->" && host_.text(at - 2, at) != "::";
  }

  /// Gives host code its own copy of a constant, to expose a launch that disagrees with its kernel.
  void keep_host_constant(const Item& item) {
    const auto has = [&](std::initializer_list<std::string_view> any) {
      return host_.has(item.begin, host_.find(item.begin, {"=", ";"}), any);
    };
    if (has({"const", "constexpr"}) && host_.is(host_.find(item.begin, {"=", ",", ";"}), {"="}) &&
        host_.is(host_.find(item.begin, {",", ";"}), {";"}) &&
        !has({"template", "using", "(", "__device__", "__constant__"})) {
      host_constants_.insert(item.name);
      write(host_, item.begin, item.end);
    }
  }

  void write_bodies(std::size_t of_host, std::size_t of_device, bool is_for_host) {
    text_ += is_for_host ? "{ if (::gradrig::builtins::is_on_device()) { __device__ " : "";
    write(device_, of_device, device_.closing(of_device) + 1);
    if (is_for_host) {
      text_ += " } else ";
      write(host_, of_host, host_.closing(of_host) + 1);
      text_ += " }";
    }
  }

  static std::vector<std::size_t> device_lambdas(const Pass& pass, const Item& function) {
    std::vector<std::size_t> all;
    for (std::size_t at = function.body; at < function.end; ++at) {
      if (pass.is(at, {"__device__"}) && pass.is(pass.find(at, {"{", ";"}), {"{"})) {
        all.push_back(at);
        at = pass.closing(pass.find(at, {"{"}));
      }
    }
    return all;
  }

  void merge_host_function(const Item& host, const Item& device) {
    const std::vector<std::size_t> own = device_lambdas(host_, host);
    const std::vector<std::size_t> others = device_lambdas(device_, device);
    if (own.size() != others.size()) {
      return write(device_, device.begin, device.end);  // nvcc forbids this.
    }
    std::size_t written = host.begin;
    for (std::size_t i = 0; i < own.size(); ++i) {
      const std::size_t body = host_.find(own[i], {"{"});
      write(host_, written, body);
      write_bodies(body, device_.find(others[i], {"{"}), host_.is_for_host(own[i] - 1, body));
      written = host_.closing(body) + 1;
    }
    write(host_, written, host.end);
  }

  // NOLINTNEXTLINE(misc-no-recursion): as deep as the scopes are
  void merge_pair(const Item& host, const Item& device) {
    const auto texts = [](const Pass& pass, const Item& item) {
      return std::span(&pass[item.begin], item.end - item.begin);
    };
    bool is_same = std::ranges::equal(texts(host_, host), texts(device_, device), {}, &Token::text,
                                      &Token::text);
    for (std::size_t at = host.begin; is_same && at < host.end; ++at) {
      is_same = !names_host_constant(at);
    }
    if (is_same || host.kind != device.kind ||
        (host.kind == Item::Kind::function && !host_.is_for_host(host.begin, host.body))) {
      write(device_, device.begin, device.end);
    } else if (host.kind == Item::Kind::other) {
      write(device_, device.begin, device.end);
      keep_host_constant(host);
    } else if (host.kind == Item::Kind::scope) {
      const std::size_t close = device_.closing(device.body);
      write(device_, device.begin, device.body + 1);
      merge(items_in(host_, host.body + 1, host_.closing(host.body)),
            items_in(device_, device.body + 1, close), true);
      write(device_, close, device.end);
    } else if (device_.has(device.begin, device.body, {"__host__"}) &&
               device_.has(device.begin, device.body, {"__device__"})) {
      write(device_, device.begin, device.body);  // With a constructor's initialisers.
      write_bodies(host.body, device.body, true);
    } else if (device_.has(device.begin, device.body, {"__device__", "constexpr"})) {
      text_ += device_[device.begin].space;
      write(host_, host.begin, host.body);
      write_bodies(host.body, device.body, true);
    } else {
      text_ += device_[device.begin].space;
      merge_host_function(host, device);
    }
  }

  /// Pairs items by source location first, and then pairs the items between those by name.
  // NOLINTNEXTLINE(misc-no-recursion)
  void merge(Items hosts, Items devices, bool by_place) {
    const auto key_of = [&](const Pass& pass, const Item& item) {
      const Location& place = pass.locations[item.end - 1];
      return by_place ? fmt::format("{}:{} {}", place.file, place.line, item.name) : item.name;
    };
    std::multimap<std::string, std::size_t> places;
    for (std::size_t i = 0; i < devices.size(); ++i) {
      places.emplace(key_of(device_, devices[i]), i);
    }
    std::size_t first_host = 0;
    std::size_t first_device = 0;
    // NOLINTNEXTLINE(misc-no-recursion)
    const auto merge_unpaired = [&](std::size_t host_end, std::size_t device_end) {
      const Items own = hosts.subspan(first_host, host_end - first_host);
      const Items others = devices.subspan(first_device, device_end - first_device);
      by_place ? merge(own, others, false) : write_unpaired(own, others, places);
    };
    for (std::size_t i = 0; i < hosts.size(); ++i) {
      const auto [begin, end] = places.equal_range(key_of(host_, hosts[i]));
      const auto found =
          std::find_if(begin, end, [&](const auto& place) { return place.second >= first_device; });
      if (found != end) {
        merge_unpaired(i, found->second);
        merge_pair(hosts[i], devices[found->second]);
        first_host = i + 1;
        first_device = found->second + 1;
      }
    }
    merge_unpaired(hosts.size(), devices.size());
  }

  // NOLINTNEXTLINE(misc-no-recursion)
  void write_unpaired(Items hosts, Items devices,
                      const std::multimap<std::string, std::size_t>& of_device) {
    for (const Item& item : devices) {
      write(device_, item.begin, item.end);
    }
    for (const Item& item : hosts) {
      // The host pass sees device-only fallbacks for old GPUs, since its `__CUDA_ARCH__` is 0.
      const bool is_only_for_device = item.kind == Item::Kind::function &&
                                      host_.has(item.begin, item.body, {"__device__"}) &&
                                      !host_.is_for_host(item.begin, item.body);
      if (item.kind == Item::Kind::scope && item.name.starts_with("namespace")) {
        write(host_, item.begin, item.body + 1);
        write_unpaired(items_in(host_, item.body + 1, item.end - 1), {}, {});
        write(host_, item.end - 1, item.end);
      } else if (!is_only_for_device && !of_device.contains(item.name)) {
        write(host_, item.begin, item.end);
      }
    }
  }

  Pass host_;
  Pass device_;
  std::string text_;
  std::set<std::string> host_constants_;
};

}  // namespace

std::string merge_passes(std::string_view of_host, std::string_view of_device) {
  return of_host == of_device ? std::string(of_device) : Merger(of_host, of_device).run();
}

}  // namespace gradrig::compiler
