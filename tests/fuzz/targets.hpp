#pragma once

#include <string_view>

namespace gradrig::test {

/// Gives `bytes` to the parser called `target`. Only InputError may come of it, which is dropped.
/// Whatever is accepted must then be fit to use.
void feed(std::string_view target, std::string_view bytes);

}  // namespace gradrig::test
