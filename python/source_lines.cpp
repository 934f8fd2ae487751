#include "python/source_lines.hpp"

#include <map>
#include <set>
#include <string>
#include <unordered_map>

namespace gradrig::python {
namespace {

namespace nb = nanobind;

class SourceLines {
 public:
  /// Keeps the texts, since tensors of an earlier search may point to them.
  void restart(const nb::object& describe) {
    describe_ = describe;
    codes_.clear();
  }

  const char* innermost() {
    nb::object frame =
        nb::steal(reinterpret_cast<PyObject*>(PyThreadState_GetFrame(PyThreadState_Get())));
    for (; frame.is_valid() && !frame.is_none(); frame = frame.attr(back_)) {
      if (const char* text = text_of(reinterpret_cast<PyFrameObject*>(frame.ptr()))) {
        return text;
      }
    }
    return nullptr;
  }

 private:
  struct Code {
    nb::object kept;  ///< Kept alive, so that its address is not reused.
    bool is_passed_over = false;
    std::map<int, const char*> lines{};
  };

  const char* text_of(PyFrameObject* frame) {
    const nb::object code = nb::steal(reinterpret_cast<PyObject*>(PyFrame_GetCode(frame)));
    Code& known = codes_.try_emplace(code.ptr(), code).first->second;
    if (known.is_passed_over) {
      return nullptr;
    }
    const int number = PyFrame_GetLineNumber(frame);
    const char*& text = known.lines[number];
    if (text == nullptr) {
      const nb::object described = describe_(code, number);
      known.is_passed_over = described.is_none();
      text = known.is_passed_over ? nullptr
                                  : texts_.emplace(nb::bytes(described).c_str()).first->c_str();
    }
    return text;
  }

  nb::object describe_;
  nb::str back_{"f_back"};
  std::unordered_map<PyObject*, Code> codes_;
  std::set<std::string> texts_;
};

/// Never destroyed, since Python has shut down before static destructors run.
SourceLines& source_lines() {
  static auto* const lines = new SourceLines;
  return *lines;
}

const char* innermost_line() {
  const nb::gil_scoped_acquire lock;
  const nb::error_scope kept;
  try {
    return source_lines().innermost();
  } catch (const nb::python_error&) {
    return nullptr;  // An exception, such as Ctrl-C, cannot pass through an operator.
  }
}

}  // namespace

std::uintptr_t source_line_finder(const nb::object& describe) {
  source_lines().restart(describe);
  return reinterpret_cast<std::uintptr_t>(&innermost_line);
}

}  // namespace gradrig::python
