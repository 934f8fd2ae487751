#pragma once

#include "sim/subject/backend.hpp"

namespace gradrig::test {

/// Holds a transport to the closed-form result of every collective, in every dtype, in place and
/// not, for lengths that the ranks do and do not divide.
void expect_collectives_work(const Backend& backend, const std::string& transport, int ranks,
                             Communicator* peers = nullptr);

}  // namespace gradrig::test
