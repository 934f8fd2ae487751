#include "api/isolation/serve.hpp"

#include <cstdio>
#include <utility>

#include "datasets/formats/step_bytes.hpp"
#include "sim/subject/memory_limit.hpp"

namespace gradrig::api {
namespace {

using Kind = Message::Kind;

struct ServedRun {
  Scenario scenario;
  std::shared_ptr<const Subject> varied;
  std::shared_ptr<const Subject> reference;
  std::unique_ptr<Run> run;
  bool reads_once = false;  ///< Python reads each gradient once, so it can then be freed.

  std::string start(const Subject& base, const Message& request) {
    scenario = unpack_scenario(request.body);
    varied = request.text == base.name() ? nullptr : base.with_options(request.text);
    const Subject& chosen = varied ? *varied : base;
    reference = request.header.of_reference ? chosen.reference() : nullptr;
    run = (reference ? *reference : chosen).start(scenario, request.header.options);
    reads_once = chosen.capabilities().speed == Capabilities::Speed::interpreted;
    return run->transport();
  }

  [[nodiscard]] Packed next(Message& request) const {
    Step given = unpack_step(std::exchange(request.body, {}));
    const GradientSource source = [&](const GradientKey& key, const Tensor& gradient) {
      Tensor& own = given.parameters[key.parameter].gradients[key.rank];
      gradient.assign(reads_once ? std::exchange(own, {}) : own);
    };
    Step failed;
    try {
      return pack(run->next({scenario, request.header.iteration, source}));
    } catch (const FaultError& error) {
      failed.fault = error.fault;
    } catch (const std::bad_alloc&) {
      failed.fault = {
          .kind = Fault::Kind::crash, .message = "the hook ran out of memory", .explained = true};
    }
    return pack(failed);
  }

  void load(const Message& request) const {
    std::vector<RankState> states;
    for (const RankRecord& rank : unpack_step(request.body).ranks) {
      states.push_back(rank.state);
    }
    run->load(states);
  }
};

Message answer(const Subject& subject, ServedRun& served, Message& request) {
  try {
    Message reply{{Kind::done}};
    if (request.header.kind == Kind::start) {
      reply.text = served.start(subject, request);
    } else if (request.header.kind == Kind::next) {
      reply.body = served.next(request);
    } else {
      served.load(request);
    }
    return reply;
  } catch (const UnsupportedError& error) {
    return {{Kind::unsupported}, error.what()};
  } catch (const InputError& error) {
    return {{Kind::input_error}, error.what()};
  } catch (const MachineError& error) {
    return {{Kind::machine_error}, error.what()};
  } catch (const std::exception& error) {
    return {{Kind::other_error}, error.what()};
  } catch (...) {
    return {{Kind::other_error}, "the hook threw something that is no std::exception"};
  }
}

}  // namespace

void serve(const Subject& subject, const Channel& channel) {
  const auto for_ever = [] { return true; };
  std::map<std::int64_t, ServedRun> runs;
  while (std::optional<Message> request = channel.receive(for_ever)) {
    ServedRun& served = runs[request->header.run];
    const bool frees_much = is_large(served.scenario);
    if (request->header.kind == Kind::close) {
      runs.erase(request->header.run);
    } else {
      Message reply = answer(subject, served, *request);
      // Flush now: the worker is killed in the end, which would lose buffered output.
      std::fflush(nullptr);
      channel.send(reply, for_ever);
    }
    if (frees_much) {
      return_free_memory();
    }
  }
}

}  // namespace gradrig::api
