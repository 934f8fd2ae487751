#pragma once

#include <gradrig/group.hpp>

namespace gradrig {

/// This rank's group, when a C++ hook splits the ranks into equal groups. Every group must make the
/// same calls. A hook must wait for each call before it calls in another group.
class SubGroup {
 public:
  /// Its `size` ranks lie `stride` apart. The product must divide the number of ranks.
  SubGroup(Group& world, int size, int stride) : world_(world), size_(size), stride_(stride) {}

  Work all_to_all(const Tensor& output, const Tensor& input,
                  Group::Site site = Group::Site::current()) const;

 private:
  Group& world_;
  int size_;
  int stride_;
};

}  // namespace gradrig
