#include "api/isolation/serve.hpp"

#include <cstdio>

#include "datasets/formats/step_bytes.hpp"

namespace gradrig::api {
namespace {

using Kind = Message::Kind;

struct ServedRun {
  Scenario scenario;
  std::shared_ptr<const Subject> varied;
  std::shared_ptr<const Subject> reference;
  std::unique_ptr<Run> run;

  std::string start(const Subject& base, const Message& request) {
    scenario = scenario_from_bytes(request.bytes);
    varied = request.text == base.name() ? nullptr : base.with_options(request.text);
    const Subject& chosen = varied ? *varied : base;
    reference = request.header.of_reference ? chosen.reference() : nullptr;
    run = (reference ? *reference : chosen).start(scenario, request.header.options);
    return run->transport();
  }

  [[nodiscard]] std::string next(const Message& request) const {
    const Step given = step_from_bytes(request.bytes);
    const GradientSource source = [&](const GradientKey& key, const Tensor& gradient) {
      gradient.assign(given.parameters[key.parameter].gradients[key.rank]);
    };
    Step failed;
    try {
      return step_to_bytes(run->next({scenario, request.header.iteration, source}));
    } catch (const FaultError& error) {
      failed.fault = error.fault;
    } catch (const std::bad_alloc&) {
      failed.fault = {
          .kind = Fault::Kind::crash, .message = "the hook ran out of memory", .explained = true};
    }
    return step_to_bytes(failed);
  }

  void load(const Message& request) const {
    std::vector<RankState> states;
    for (const RankRecord& rank : step_from_bytes(request.bytes).ranks) {
      states.push_back(rank.state);
    }
    run->load(states);
  }
};

Message answer(const Subject& subject, ServedRun& served, const Message& request) {
  try {
    Message reply{{Kind::done}};
    if (request.header.kind == Kind::start) {
      reply.text = served.start(subject, request);
    } else if (request.header.kind == Kind::next) {
      reply.bytes = served.next(request);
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
  while (const std::optional<Message> request = channel.receive(for_ever)) {
    if (request->header.kind == Kind::close) {
      runs.erase(request->header.run);
      continue;
    }
    Message reply = answer(subject, runs[request->header.run], *request);
    std::fflush(
        nullptr);  // The worker is killed in the end, and what it has printed would be lost.
    channel.send(reply, for_ever);
  }
}

}  // namespace gradrig::api
