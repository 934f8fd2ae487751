#include "tests/support/program.hpp"

#include <fmt/format.h>
#include <sys/wait.h>

#include "sim/subject/installation.hpp"
#include "tests/support/files.hpp"

namespace gradrig::test {

Outcome gradrig(const std::string& arguments, const std::string& prelude) {
  const Scratch scratch;
  const std::string command =
      fmt::format("cd '{}'; {} '{}' >out 2>err {}", scratch.path(), prelude,
                  (installation_root() / "bin/gradrig").string(), arguments);
  const int status = std::system(command.c_str());  // NOLINT(concurrency-mt-unsafe): one thread
  return {WEXITSTATUS(status), contents_of(scratch.path("out")), contents_of(scratch.path("err"))};
}

}  // namespace gradrig::test
