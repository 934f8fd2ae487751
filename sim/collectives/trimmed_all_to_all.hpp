#pragma once

#include <gradrig/group.hpp>

namespace gradrig {

/// Counts as an all-to-all with `part` elements for each pair of ranks, but the last ranks' parts
/// may be mere padding, which is then not stored: the input ends before it, and those ranks'
/// outputs are empty. Only the transports that copy can leave anything out.
Work trimmed_all_to_all(Group& group, std::int64_t part, const Operands& operands,
                        Group::Site site = Group::Site::current());

}  // namespace gradrig
