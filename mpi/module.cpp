// Peers on MPI. An error in a call ends the job, which is MPI's default.

#include <mpi.h>

#include <gradrig/error.hpp>
#include <utility>

#include "sim/collectives/communicator.hpp"

namespace gradrig {
namespace {

int byte_count(std::size_t bytes) {
  if (!std::in_range<int>(bytes)) {
    throw MachineError("MPI cannot send 2 GiB or more at once; use a smaller model");
  }
  return static_cast<int>(bytes);
}

class MpiCommunicator final : public Communicator {
 public:
  MpiCommunicator() {
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &size_);
    MPI_Comm machine = MPI_COMM_NULL;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
    MPI_Comm_rank(machine, &local_rank_);
    MPI_Comm_free(&machine);
  }

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return size_; }
  [[nodiscard]] int local_rank() const override { return local_rank_; }

  void all_gather(const Tensor& output, const Tensor& input) override {
    const int count = byte_count(input.bytes());
    MPI_Allgather(input.data(), count, MPI_BYTE, output.data(), count, MPI_BYTE, MPI_COMM_WORLD);
  }

  void all_to_all(const Tensor& output, const Tensor& input) override {
    const int count = byte_count(input.bytes() / size_);
    MPI_Alltoall(input.data(), count, MPI_BYTE, output.data(), count, MPI_BYTE, MPI_COMM_WORLD);
  }

  void broadcast(const Tensor& values, int root) override {
    MPI_Bcast(values.data(), byte_count(values.bytes()), MPI_BYTE, root, MPI_COMM_WORLD);
  }

  void finish() override {
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
  }

  void abort(int status) override { MPI_Abort(MPI_COMM_WORLD, status); }

 private:
  int rank_ = 0;
  int size_ = 1;
  int local_rank_ = 0;
};

}  // namespace
}  // namespace gradrig

extern "C" __attribute__((visibility("default"))) gradrig::Communicator* gradrig_communicator() {
  static gradrig::MpiCommunicator peers;
  return &peers;
}
