#include "tests/support/collectives.hpp"

#include "tests/support/subjects.hpp"

namespace gradrig::test {
namespace {

/// Small enough that sums over a few ranks are exact in bfloat16.
double value_of(std::int64_t rank, std::int64_t index) {
  return static_cast<double>(((3 * rank) + index) % 11) - 5;
}

class Exercise {
 public:
  Exercise(Group& group, Device& device, DType dtype, std::int64_t part)
      : group_(group), device_(device), dtype_(dtype), part_(part), whole_(part * group.size()) {}

  Task run() {
    for (const Reduction reduction : {Reduction::sum, Reduction::max, Reduction::min}) {
      co_await reductions(reduction);
    }
    const Tensor gathered = device_.allocate(dtype_, whole_);
    const Tensor own = input(part_);
    const auto in_rank_order = [&](std::int64_t i) { return value_of(i / part_, i % part_); };
    co_await group_.all_gather(gathered, own);
    expect("all-gather", gathered, in_rank_order);

    device_.zero(gathered);
    const Tensor in_place = gathered.slice(group_.rank() * part_, part_);
    device_.copy(in_place, own);
    co_await group_.all_gather(gathered, in_place);
    expect("all-gather in place", gathered, in_rank_order);

    const Tensor parts = input(whole_);
    co_await group_.all_to_all(gathered, parts);
    expect("all-to-all", gathered, [&](std::int64_t i) {
      return value_of(i / part_, (group_.rank() * part_) + (i % part_));
    });

    co_await group_.broadcast(own, group_.size() - 1);
    expect("broadcast", own, [&](std::int64_t i) { return value_of(group_.size() - 1, i); });
  }

 private:
  Task reductions(Reduction reduction) {
    const Tensor values = input(part_);
    co_await group_.all_reduce(values, reduction);
    expect("all-reduce", values, [&](std::int64_t i) { return reduced(reduction, i); });

    const Tensor parts = input(whole_);
    const Tensor output = reduction == Reduction::sum ? parts.slice(group_.rank() * part_, part_)
                                                      : device_.allocate(dtype_, part_);
    co_await group_.reduce_scatter(output, parts, reduction);
    expect("reduce-scatter", output,
           [&](std::int64_t i) { return reduced(reduction, (group_.rank() * part_) + i); });
  }

  [[nodiscard]] double reduced(Reduction reduction, std::int64_t index) const {
    double total = value_of(0, index);
    for (int rank = 1; rank < group_.size(); ++rank) {
      const double value = value_of(rank, index);
      const double extreme =
          reduction == Reduction::max ? std::max(total, value) : std::min(total, value);
      total = reduction == Reduction::sum ? total + value : extreme;
    }
    return total;
  }

  static std::vector<double> tabulate(std::int64_t size,
                                      const std::function<double(std::int64_t)>& formula) {
    std::vector<double> values(size);
    for (std::int64_t i = 0; i < size; ++i) {
      values[i] = formula(i);
    }
    return values;
  }

  Tensor input(std::int64_t size) {
    return device_.upload(tensor_of(
        tabulate(size, [&](std::int64_t i) { return value_of(group_.rank(), i); }), dtype_));
  }

  void expect(const char* what, const Tensor& actual,
              const std::function<double(std::int64_t)>& formula) {
    EXPECT_EQ(device_.download(actual).values(), tabulate(actual.size(), formula))
        << what << " of " << part_ << " " << name_of(dtype_) << " on rank " << group_.rank();
  }

  Group& group_;
  Device& device_;
  DType dtype_;
  std::int64_t part_;
  std::int64_t whole_;
};

Task exercise_all(Bucket& bucket, Group& group, const HookSetup& setup) {
  for (const std::int64_t part : {0, 1, 5, 1300}) {
    Exercise exercise(group, setup.device, bucket.layout.dtype, part);
    co_await exercise.run();
  }
}

}  // namespace

void expect_collectives_work(const Backend& backend, const std::string& transport, int ranks,
                             Communicator* peers) {
  const TestSubject test(exercise_all, [](const BucketInfo&) { return Guarantees{}; }, &backend);
  const Scenario scenario{.model = Model::sequential({{"a", {1}, DType::float64},
                                                      {"b", {1}, DType::float32},
                                                      {"c", {1}, DType::float16},
                                                      {"d", {1}, DType::bfloat16}}),
                          .ranks = ranks,
                          .iterations = 1};
  const Step step = steps_of(scenario, test.subject(transport, peers)).front();
  EXPECT_EQ(step.fault.value_or(Fault{}).message, "");
  EXPECT_EQ(step.collectives.size(), 4 * 4 * 10);
}

}  // namespace gradrig::test
