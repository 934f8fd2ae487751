#pragma once

#include "compressors/powersgd/state.hpp"
#include "reference/powersgd/matrices.hpp"

namespace gradrig::reference {

/// PowerSGD (Vogels, Karimireddy and Jaggi, 2019) with state that follows the parameters.
class PowerSgd : public Hook {
 public:
  PowerSgd(const HookSetup& setup, Grouping grouping) : state_(setup, grouping) {}

  Task reduce(Bucket& bucket, Group& group) override;

 protected:
  // The decisions that implementations get wrong. The catalogue's variants each override one.
  [[nodiscard]] virtual bool takes_turns() const { return true; }
  virtual Work wait_for(Work work) const { return work; }
  [[nodiscard]] virtual Matrix basis_of_q(Matrix& q, const CounterRng& redraws) const;
  [[nodiscard]] virtual Matrix basis_of_p(Matrix p) const;
  [[nodiscard]] virtual bool skips(const Tensor& result) const;

 private:
  struct Buffers;

  Task compress(const PowerSgdRound& round, Bucket& bucket, Group& group);
  void find_ps(const Buffers& buffers) const;
  void find_qs(const Buffers& buffers) const;
  void find_results(const Buffers& buffers) const;
  void settle(const Buffers& buffers, const Unit& unit, const Tensor& owed) const;

  PowerSgdState state_;
};

}  // namespace gradrig::reference
