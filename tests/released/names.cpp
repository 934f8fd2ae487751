// Each public name that has since been given another.
#include <gradrig/error.hpp>
#include <gradrig/hook.hpp>
#include <gradrig/plugin.hpp>

namespace gradrig {

Promise released_contract(const Situation& situation, const Design& design, const Piece& piece) {
  if (design.memory == Design::Memory::none || Draws(piece.step).uniform(0) > 1) {
    throw Refusal("no");
  }
  Promise promise = allreduce_promise(situation);
  promise.ledger = Ledger{.owed = Ledger::Weights{}, .kept = {}};
  promise.backlog = [](const Slot& /*unit*/) { return Backlog{.steps = 1}; };
  promise.compare = [](Comparison& /*comparison*/) {};
  return promise;
}

}  // namespace gradrig
