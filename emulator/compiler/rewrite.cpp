#include "emulator/compiler/rewrite.hpp"

#include <fmt/format.h>

#include <set>
#include <utility>

#include "emulator/compiler/syntax.hpp"

namespace gradrig::compiler {
namespace {

class Rewriter {
 public:
  explicit Rewriter(std::string_view source) : in_(source) {
    for (std::size_t at = 0; at <= in_.size(); ++at) {
      out_.push_back(in_[at].text);
    }
  }

  std::string run() && {
    for (std::size_t at = 0; at < in_.size(); ++at) {
      visit(at);
    }
    std::string text;
    for (std::size_t at = 0; at <= in_.size(); ++at) {
      text.append(in_[at].space).append(out_[at]);
    }
    return text;
  }

 private:
  using Declaration = Syntax::Declaration;

  void visit(std::size_t at) {
    const bool on_device = at < device_code_end_;
    if (in_.is(at, {"{"})) {
      scopes_.push_back(at);
    } else if (in_.is(at, {"}"}) && scopes_.size() > 1) {
      scopes_.pop_back();
    } else if (are_three(at, "<") && !in_.is(at - 1, {"operator"})) {
      rewrite_launch(at);
    } else if (in_.is(at, {"__global__"})) {
      rewrite_kernel(at);
    } else if (in_.is(at, {"__device__", "__shared__", "__constant__", "__managed__"}) ||
               (on_device && in_.is(at, {"static"}))) {
      rewrite_declaration(at);
    } else if (means_nothing(at)) {
      out_[at].clear();
    } else if (on_device && in_.is(at, {"asm", "__asm", "__asm__"})) {
      rewrite_asm(at);
    } else if (in_.is(at, {"__launch_bounds__"})) {
      erase(at, in_.closing(at + 1));
    } else if (in_.is(at, {"data_ptr", "mutable_data_ptr", "const_data_ptr"})) {
      rewrite_data_ptr(at);
    } else if (on_device && in_.is(at + 1, {"("}) && !in_.is(at - 1, {".", ">", ":"})) {
      rewrite_library_call(at);
    }
  }

  void rewrite_library_call(std::size_t at) {
    if (in_.is(at, {"malloc"})) {
      out_[at] = "(::gradrig::builtins::unsupported(\"malloc in a kernel\"), malloc)";
    } else if (in_.is(at, {"printf"})) {
      out_[at] = "::gradrig::builtins::print";
    } else if (in_.is(at, {"clock"})) {
      out_[at] = "clock64";
    } else if (in_.is(at, {"lrint", "lrintf", "llrint", "llrintf"})) {
      out_[at] = "::gradrig::builtins::saturating_lrint";
    } else if (in_.is(at, {"lround", "lroundf", "llround", "llroundf"})) {
      out_[at] = "::gradrig::builtins::saturating_lround";
    }
  }

  /// Notes the tensor, so that a kernel is checked against its bounds and not its storage's.
  void rewrite_data_ptr(std::size_t at) {
    std::size_t access = at - (in_.is(at - 1, {"template"}) ? 2 : 1);
    access -= in_.is(access, {">"}) && in_.is(access - 1, {"-"}) ? 1 : 0;
    if (!in_.is(access, {".", "-"}) || !in_.is(at + 1, {"(", "<"})) {
      return;
    }
    if (const std::optional<std::size_t> start = in_.start_of_operand(access - 1)) {
      out_[*start].insert(0, " ::gradrig::builtins::noted(");
      out_[access - 1] += ")";
    }
  }

  /// nvcc only warns of a second `const`. The standard library has `__noinline__` in attributes.
  [[nodiscard]] bool means_nothing(std::size_t at) const {
    return in_.is(at, {"__host__"}) || (in_.is(at, {"const"}) && in_.is(at - 1, {"const"})) ||
           (in_.is(at, {"__noinline__"}) && !in_.is(at - 1, {"(", ",", ":", "["}));
  }

  /// Matches `<<<` or `>>>`. nvcc also accepts blanks between the characters.
  [[nodiscard]] bool are_three(std::size_t at, std::string_view text) const {
    return in_.is(at, {text}) && in_.is(at + 1, {text}) && in_.is(at + 2, {text});
  }

  /// Erases the tokens and returns their text, on one line.
  std::string erase(std::size_t first, std::size_t last) {
    std::string text;
    for (std::size_t at = first; at <= last; ++at) {
      text += (in_[at].space.empty() ? "" : " ") + std::exchange(out_[at], "");
    }
    return text;
  }

  void rewrite_launch(std::size_t open) {
    std::size_t close = open;
    do {
      close = in_.find(close + 1, {">", ";"});
    } while (in_.is(close, {">"}) && !(are_three(close, ">") && in_.is(close + 3, {"("})));
    if (in_.is(close, {">"})) {
      const std::string configuration = erase(open + 3, close - 1);
      erase(open, close + 2);
      out_[in_.closing(close + 3)] +=
          fmt::format(", (void)::gradrig::builtins::launch({})", configuration);
    }
  }

  /// The parameter list without default values, as in the function's type.
  [[nodiscard]] std::string parameters_at(std::size_t open) const {
    std::string text;
    for (std::size_t at = open + 1; at < in_.closing(open); at = in_.closing(at) + 1) {
      if (in_.is(at, {"="})) {
        at = in_.find(at, {",", ")"}) - 1;
        at = in_.opening(at);
      } else if (!means_nothing(at)) {
        text += (in_[at].space.empty() ? "" : " ") + in_.text(at, in_.closing(at) + 1);
      }
    }
    return text;
  }

  void rewrite_kernel(std::size_t at) {
    out_[at].clear();
    const std::size_t body = in_.find(at, {"{", ";"});
    if (!in_.is(body, {"{"})) {
      return;
    }
    std::string bounds = "()";
    std::size_t parameters = 0;
    for (std::size_t each = in_.start_of_statement(at);
         each < body && (each <= at || !in_.is(each, {"requires", "noexcept"}));
         each = in_.closing(each) + 1) {
      if (in_.is(each - 1, {"__launch_bounds__"})) {
        bounds = in_.text(each, in_.closing(each) + 1);
      } else if (in_.is(each, {"("}) && !in_.is_attribute(each - 1)) {
        parameters = each;
      }
    }
    const bool has_auto = in_.find(parameters + 1, {"auto", ")"}) < in_.closing(parameters);
    device_code_end_ = in_.closing(body);
    out_[body] += fmt::format(
        " static const ::gradrig::builtins::Kernel gradrig_kernel{{__func__, {}, "
        "::gradrig::builtins::most_threads{}}};"
        " if (::gradrig::builtins::is_only_identified(&gradrig_kernel)) return;"
        " ::gradrig::builtins::call_kernel(&gradrig_kernel, [=]() mutable {{",
        has_auto ? "nullptr"
                 : fmt::format("::gradrig::builtins::Signature<void({})>::call",
                               parameters_at(parameters)),
        bounds);
    out_[device_code_end_] += "); }";
  }

  void rewrite_asm(std::size_t at) {
    const std::size_t open = in_.find(at, {"("});
    erase(at, open - 1);
    out_[at] = "::gradrig::builtins::ptx";
    for (std::size_t each = open + 1; each < in_.closing(open); each = in_.closing(each) + 1) {
      const bool is_constraint = in_[each].text.starts_with('"') && in_.is(each - 1, {":", ","});
      if (is_constraint && in_.is(each + 1, {"("})) {
        const char first = in_[each].text[1];
        out_[each] =
            first == '+' ? ", ::gradrig::builtins::ptx_update" : ", ::gradrig::builtins::ptx_input";
        out_[each] = first == '=' ? ", ::gradrig::builtins::ptx_output" : out_[each];
      } else if (is_constraint || in_.is(each, {":", ","})) {
        out_[each].clear();
      }
    }
  }

  /// The position of `word` among the declaration's specifiers, or 0.
  [[nodiscard]] std::size_t specifier(const Declaration& declaration, std::string_view word) const {
    const std::size_t end =
        declaration.variables.empty() ? declaration.end : declaration.variables.front();
    for (std::size_t at = declaration.begin; at < end; at = in_.closing(at) + 1) {
      if (in_.is(at, {word})) {
        return at;
      }
    }
    return 0;
  }

  void rewrite_declaration(std::size_t at) {
    if (!in_.is(at, {"static"}) && out_[at] == in_[at].text) {
      out_[at].clear();
    }
    const Declaration declaration = in_.declaration_at(at);
    const auto has = [&](std::string_view word) { return specifier(declaration, word) != 0; };
    if (declaration.variables.empty()) {
      if (in_.is(declaration.end, {"{"}) && !has("__host__")) {
        device_code_end_ = std::max(device_code_end_, in_.closing(declaration.end));
      }
      return;
    }
    // Leave constants alone, since they may appear in constant expressions.
    const bool is_array = in_.is(declaration.variables.front() + 1, {"["});
    const bool is_constant =
        has("constexpr") || (has("const") && !is_array && !has("*") && !has("__shared__"));
    if (!is_constant && !in_.is(declaration.begin, {"template"}) &&
        std::exchange(latest_variables_, declaration.end) != declaration.end) {
      rewrite_variables(declaration);
    }
  }

  void rewrite_variables(const Declaration& declaration) {
    const std::size_t shared = specifier(declaration, "__shared__");
    const std::size_t external = specifier(declaration, "extern");
    const bool is_dynamic = shared != 0 && external != 0;
    if (is_dynamic) {
      out_[external] = "typedef";
    } else if (shared != 0 && specifier(declaration, "static") == 0) {
      out_[shared] = "static ";
    }
    // The emulator aligns every variable, and only nvcc accepts `alignas` in this position.
    if (const std::size_t alignment = specifier(declaration, "alignas")) {
      erase(alignment, in_.closing(alignment + 1));
    }
    const char* storage = specifier(declaration, "__managed__") != 0 ? "managed" : "device";
    for (const std::size_t at : declaration.variables) {
      const std::string& name = in_[at].text;
      const std::string& image = out_[at] = "gradrig_image_of_" + name;
      if (declared_.emplace(scopes_.back(), name).second) {
        out_[declaration.end] += fmt::format(
            " static thread_local auto& {} = {};", name,
            is_dynamic
                ? fmt::format("*static_cast<{}*>(::gradrig::builtins::dynamic_shared_memory())",
                              image)
                : fmt::format(
                      "::gradrig::builtins::variable({}, ::gradrig::builtins::Storage::{}, \"{}\")",
                      image, shared != 0 ? "shared" : storage, name));
      }
    }
  }

  Syntax in_;
  std::vector<std::string> out_;  ///< What each token becomes.
  std::vector<std::size_t> scopes_{0};
  std::set<std::pair<std::size_t, std::string>> declared_;
  std::size_t device_code_end_ = 0;
  std::size_t latest_variables_ = 0;
};

}  // namespace

std::string rewrite(std::string_view source) { return Rewriter(source).run(); }

}  // namespace gradrig::compiler
