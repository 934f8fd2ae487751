#pragma once

#include <stdexcept>

namespace gradrig {

/// Arguments or files are wrong. The message is one line: the cause, then the way out.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A compressor declines, before it runs, options or a layout that it does not support.
class UnsupportedError : public InputError {
 public:
  using InputError::InputError;
};

/// The request is valid, but this machine cannot serve it.
class MachineError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace gradrig
