#include <fmt/format.h>

#include <algorithm>

#include "report/json.hpp"
#include "report/report.hpp"
#include "report/sections.hpp"
#include "report/text_writer.hpp"
#include "sim/base/text.hpp"

namespace gradrig::report {
namespace {

constexpr std::size_t kEpochRows = 10;

std::int64_t total_sent(const Training& training) {
  std::int64_t bytes = 0;
  for (const IterationSummary& iteration : training.run.iterations) {
    bytes += iteration.bytes_sent;
  }
  return bytes;
}

Json epoch_json(const Epoch& epoch) {
  return {{"loss", number(epoch.loss)},
          {"held_out_loss", number(epoch.held_out_loss)},
          {"accuracy", epoch.accuracy},
          {"bytes_sent", epoch.bytes_sent}};
}

Json training_json(const Training& training) {
  Json object = training.epochs.empty() ? Json::object() : epoch_json(training.epochs.back());
  object.update({{"bytes_sent", total_sent(training)},
                 {"skipped_steps", training.skipped_steps},
                 {"epochs", Json::array()}});
  for (const Epoch& epoch : training.epochs) {
    object["epochs"].push_back(epoch_json(epoch));
  }
  return object;
}

void print_epochs(TextWriter& out, const Training& hooked, const Training& plain) {
  out.heading("Training loss and held-out accuracy, with the hook and with plain all-reduce");
  Table table({">epoch", ">loss", ">accuracy", ">plain loss", ">plain accuracy"});
  const std::size_t count = hooked.epochs.size();
  const std::size_t stride = (count / kEpochRows) + 1;
  for (std::size_t i = 0; i < count; ++i) {
    if (i == 0 || (count - 1 - i) % stride == 0) {
      // No loss is negative, but a NaN would print its sign.
      table.add({std::to_string(i + 1), fmt::format("{:#.4g}", std::abs(hooked.epochs[i].loss)),
                 fmt::format("{:.1f}%", 100 * hooked.epochs[i].accuracy),
                 fmt::format("{:#.4g}", std::abs(plain.epochs[i].loss)),
                 fmt::format("{:.1f}%", 100 * plain.epochs[i].accuracy)});
    }
  }
  out.table(table);
}

void print_notes(TextWriter& out, const Training& hooked, const std::string& prefix) {
  if (hooked.skipped_steps > 0) {
    out.paragraph(
        paint("note: ", Tone::doubtful),
        prefix + fmt::format("{} overflowed, and took no effect; try a lower learning rate",
                             counted(hooked.skipped_steps, "step")));
  }
  if (const std::string note = idle_note(hooked.run); !note.empty()) {
    out.paragraph(paint("note: ", Tone::doubtful), prefix + note);
  }
}

void print_result(TextWriter& out, const Training& hooked, const Training& plain) {
  out.line();
  out.paragraph("result: ",
                fmt::format("{:+.1f} points of accuracy; each rank sent {}, against {}",
                            100 * (hooked.epochs.back().accuracy - plain.epochs.back().accuracy),
                            byte_size(static_cast<double>(total_sent(hooked))),
                            byte_size(static_cast<double>(total_sent(plain)))));
  print_notes(out, hooked, "");
}

/// The failure of a training, or why it compressed nothing.
Json outcome_json(const api::TrainResult& result) {
  const RunSummary& run = result.hooked.run;
  if (run.fault) {
    return {{"failure", violation_json(as_violation(*run.fault), run.iterations.back().iteration,
                                       result.scenario.schedule)}};
  }
  return idle_note(run).empty() ? Json::object() : Json{{"note", idle_note(run)}};
}

}  // namespace

std::string json(const api::TrainResult& result, const Style& /*style*/) {
  Json object{{"hook", result.subject->name()},
              {"backend", result.subject->backend()},
              {"ranks", result.scenario.ranks},
              {"steps", result.scenario.iterations},
              {"compressed", training_json(result.hooked)},
              {"uncompressed", training_json(result.plain)}};
  object.update(outcome_json(result));
  return json_text(object);
}

std::string json(const api::TrainComparison& all, const Style& /*style*/) {
  const api::TrainResult& first = all.trainings.front();
  Json hooks = Json::array();
  for (const api::TrainResult& result : all.trainings) {
    hooks.push_back({{"hook", result.subject->name()},
                     {"backend", result.subject->backend()},
                     {"compressed", training_json(result.hooked)}});
    hooks.back().update(outcome_json(result));
  }
  return json_text({{"ranks", first.scenario.ranks},
                    {"steps", first.scenario.iterations},
                    {"hooks", hooks},
                    {"uncompressed", training_json(first.plain)}});
}

std::vector<std::vector<std::string>> comparison_rows(const api::TrainComparison& all) {
  const Training& plain = all.trainings.front().plain;
  const auto row = [&](const std::string& name,
                       const Training& training) -> std::vector<std::string> {
    if (training.run.fault) {
      return {name, "failed", "", "", "", ""};
    }
    const Epoch& last = training.epochs.back();
    const auto sent = static_cast<double>(last.bytes_sent);
    return {name,
            fmt::format("{:.1f}%", 100 * last.accuracy),
            fmt::format("{:+.1f}", 100 * (last.accuracy - plain.epochs.back().accuracy)),
            fmt::format("{:#.4g}", std::abs(last.loss)),
            byte_size(sent),
            sent == 0 ? "" : fmt::format("{:.1f}", static_cast<double>(total_sent(plain)) / sent)};
  };
  std::vector<std::vector<std::string>> rows{row("plain all-reduce", plain)};
  for (const api::TrainResult& result : all.trainings) {
    rows.push_back(row(printable(result.subject->name()), result.hooked));
  }
  return rows;
}

std::string text(const api::TrainComparison& all, const Style& style) {
  const api::TrainResult& first = all.trainings.front();
  TextWriter out(style.colours);
  Table setup;
  add_scenario(setup, first.scenario);
  setup.add({"gradients", first.source});
  out.table(setup);
  out.heading("Held-out accuracy, against the bytes that each rank sent");
  Table table({"hook", ">accuracy", ">points", ">loss", ">sent", ">times less"});
  for (std::vector<std::string>& row : comparison_rows(all)) {
    table.add(std::move(row));
  }
  out.table(table);
  for (const api::TrainResult& result : all.trainings) {
    const RunSummary& run = result.hooked.run;
    const std::string name = printable(result.subject->name());
    if (run.fault) {
      out.heading(paint(name + " failed", Tone::bad));
      print_violation(out, as_violation(*run.fault), run.iterations.back().iteration,
                      result.scenario.schedule);
    } else {
      print_notes(out, result.hooked, name + ": ");
    }
  }
  return out.text();
}

std::string text(const api::TrainResult& result, const Style& style) {
  const Training& hooked = result.hooked;
  TextWriter out(style.colours);
  print_setup(out, result, hooked.run);
  print_epochs(out, hooked, result.plain);
  if (const std::optional<Fault>& fault = hooked.run.fault) {
    out.heading(paint("The run failed", Tone::bad));
    print_violation(out, as_violation(*fault), hooked.run.iterations.back().iteration,
                    result.scenario.schedule);
  } else {
    print_result(out, hooked, result.plain);
  }
  return out.text();
}

}  // namespace gradrig::report
