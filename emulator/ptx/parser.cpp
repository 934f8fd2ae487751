#include "emulator/ptx/parser.hpp"

#include <algorithm>
#include <bit>
#include <cctype>
#include <deque>

namespace gradrig::emulator::ptx {
namespace {

bool is_in_name(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '%' || c == '.' ||
         c == '$';
}

std::deque<std::string> tokens_of(std::string_view text) {
  std::deque<std::string> tokens;
  while (!text.empty()) {
    std::size_t end = 0;
    while (end < text.size() && (is_in_name(text[end]) || text.substr(end, 2) == "::")) {
      end += text[end] == ':' ? 2 : 1;
    }
    end = std::max<std::size_t>(end, 1);
    if (text.starts_with("//")) {
      end = std::min(text.find('\n'), text.size());
    } else if (std::isspace(static_cast<unsigned char>(text[0])) == 0) {
      tokens.emplace_back(text.substr(0, end).substr(text.starts_with("%%") ? 1 : 0));
    }
    text.remove_prefix(end);
  }
  return tokens;
}

std::optional<Type> type_of(std::string word) {
  using enum Type::Kind;
  static const std::map<std::string, Type> kTypes = [] {
    std::map<std::string, Type> all{{"pred", {bits, 1}}, {"f16", {f, 16}},   {"f32", {f, 32}},
                                    {"f64", {f, 64}},    {"bf16", {bf, 16}}, {"e4m3", {e4m3, 8}},
                                    {"e5m2", {e5m2, 8}}};
    for (const int width : {8, 16, 32, 64}) {
      all["b" + std::to_string(width)] = all["u" + std::to_string(width)] = {bits, width};
      all["s" + std::to_string(width)] = {signed_integer, width};
    }
    return all;
  }();
  const bool is_pair = word.ends_with("x2");
  word.resize(word.size() - (is_pair ? 2 : 0));
  const auto found = kTypes.find(word);
  return found == kTypes.end() || (is_pair && !found->second.is_float())
             ? std::nullopt
             : std::optional(Type{found->second.kind, found->second.bits, is_pair});
}

std::uint64_t number_of(const std::string& word, bool is_negative, Type type) {
  if (word.size() > 2 && word[0] == '0' &&
      std::string_view("fFdD").find(word[1]) != std::string_view::npos) {
    return std::strtoull(&word[2], nullptr, 16);
  }
  if (type.kind == Type::Kind::f && word.find('.') != std::string::npos) {
    const double value = std::strtod(word.c_str(), nullptr) * (is_negative ? -1 : 1);
    return type.bits == 64 ? std::bit_cast<std::uint64_t>(value)
                           : std::bit_cast<std::uint32_t>(static_cast<float>(value));
  }
  const std::uint64_t value = word.starts_with("0b") ? std::strtoull(&word[2], nullptr, 2)
                                                     : std::strtoull(word.c_str(), nullptr, 0);
  return is_negative ? -value : value;
}

class Parser {
 public:
  Parser(std::string_view text, int operands) : tokens_(tokens_of(text)) {
    while (program_.registers < operands) {
      declare("%" + std::to_string(program_.registers));
    }
    declare("_");
  }

  Program run() && {
    while (!tokens_.empty()) {
      if (take("{") || take("}") || take(";")) {
        continue;
      }
      if (tokens_.size() > 1 && tokens_[1] == ":") {
        program_.labels[next()] = program_.instructions.size();
        take(":");
      } else if (tokens_.front().starts_with(".reg")) {
        parse_declaration();
      } else {
        program_.instructions.push_back(parse_instruction());
      }
    }
    return std::move(program_);
  }

 private:
  void declare(const std::string& name) { registers_[name] = program_.registers++; }

  std::string next() {
    std::string token = tokens_.empty() ? ";" : std::move(tokens_.front());
    tokens_.empty() ? void() : tokens_.pop_front();
    return token;
  }

  bool take(std::string_view token) {
    const bool is_next = !tokens_.empty() && tokens_.front() == token;
    is_next ? tokens_.pop_front() : void();
    return is_next;
  }

  void parse_declaration() {
    for (std::string name = next(); name != ";"; name = next()) {
      if (take("<")) {
        for (int i = std::atoi(next().c_str()); i-- > 0;) {
          declare(name + std::to_string(i));
        }
      } else if (name[0] != '.' && is_in_name(name[0])) {
        declare(name);
      }
    }
  }

  Value parse_value(Type type) {
    Value value{.is_negated = take("!")};
    do {
      const bool is_negative = take("-");
      const std::string word = next();
      if (std::isdigit(static_cast<unsigned char>(word[0])) != 0) {
        value.constant += number_of(word, is_negative, type);
      } else if (registers_.contains(word)) {
        (value.index ? value.offset_index : value.index) = registers_[word];
      } else {
        value.name = word;
      }
    } while (take("+"));
    return value;
  }

  Instruction parse_instruction() {
    Instruction made;
    if (take("@")) {
      made.guard = parse_value({});
    }
    made.text = next();
    while (!tokens_.empty() && tokens_.front()[0] == '.') {
      made.text += next();
    }
    made.name = made.text.substr(0, made.text.find('.'));
    for (std::size_t at = made.name.size(); at < made.text.size();) {
      const std::size_t end = std::min(made.text.find('.', at + 1), made.text.size());
      const std::string word = made.text.substr(at + 1, end - at - 1);
      const std::optional<Type> type = type_of(word);
      type ? made.types.push_back(*type) : made.modifiers.push_back(word);
      at = end;
    }
    if (made.types.empty()) {
      made.types.emplace_back();
    }
    while (!tokens_.empty() && !take(";")) {
      Operand& operand = made.operands.emplace_back();
      const bool is_list = take("{") || take("[");
      do {
        operand.push_back(parse_value(made.types.back()));
      } while (take("|") || (is_list && take(",")));
      is_list ? void(next()) : void();
      take(",");
    }
    return made;
  }

  std::deque<std::string> tokens_;
  std::map<std::string, int> registers_;
  Program program_;
};

}  // namespace

bool Instruction::has(std::string_view modifier) const {
  return std::ranges::count(modifiers, modifier) > 0;
}

Program parse(std::string_view text, int operands) { return Parser(text, operands).run(); }

}  // namespace gradrig::emulator::ptx
