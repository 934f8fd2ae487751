#include <cuda_runtime.h>

#include "emulator/detector/findings.hpp"
#include "emulator/execution/block.hpp"
#include "emulator/ptx/step.hpp"

namespace gradrig::emulator::ptx {
namespace {

struct Prepared {
  Program program;
  std::vector<void (*)(const Step&)> runs;
};

void refuse(const Step& step) { step.refuse(); }

/// Cache hints, and modes whose effect on a result is within the documented tolerance.
bool means_nothing(const std::string& modifier) {
  constexpr std::string_view kIgnored =
      " ftz approx full nc ca cg cs lu cv wb wt weak uni aligned ";
  return kIgnored.find(" " + modifier + " ") != std::string_view::npos ||
         modifier.starts_with("L1") || modifier.starts_with("L2");
}

Prepared prepare(const char* text, int operands) {
  static const Meanings kMeanings = [] {
    Meanings all = arithmetic_meanings();
    all.merge(memory_meanings());
    return all;
  }();
  Prepared made{parse(text, operands), {}};
  for (const Instruction& instruction : made.program.instructions) {
    const auto found = kMeanings.find(instruction.name);
    const auto is_known = [&](const std::string& modifier) {
      return means_nothing(modifier) ||
             found->second.modifiers.find(" " + modifier + " ") != std::string_view::npos;
    };
    const bool is_supported =
        found != kMeanings.end() && std::ranges::all_of(instruction.modifiers, is_known);
    made.runs.push_back(is_supported ? found->second.run : refuse);
  }
  return made;
}

std::optional<std::uint64_t> special_register(std::string_view name) {
  const unsigned lane = builtins::lane();
  const std::uint64_t below = (1ULL << lane) - 1;
  const std::array<std::pair<std::string_view, std::uint64_t>, 9> numbers{
      {{"%laneid", lane},
       {"%warpid", running.thread->rank / warpSize},
       {"%smid", running.block->clock.block % 8},
       {"WARP_SZ", warpSize},
       {"%lanemask_eq", below + 1},
       {"%lanemask_lt", below},
       {"%lanemask_le", (2 * below) + 1},
       {"%lanemask_ge", ~below},
       {"%lanemask_gt", ~((2 * below) + 1)}}};
  for (const auto& [own, number] : numbers) {
    if (name == own) {
      return number;
    }
  }
  for (const auto& [own, index] : {std::pair("%tid.", threadIdx),
                                   {"%ctaid.", blockIdx},
                                   {"%ntid.", blockDim},
                                   {"%nctaid.", gridDim}}) {
    if (name.starts_with(own) && name.back() >= 'x' && name.back() <= 'z') {
      return std::array{index.x, index.y, index.z}[name.back() - 'x'];
    }
  }
  return name.starts_with("%clock") || name == "%globaltimer" ? std::optional(clock64())
                                                              : std::nullopt;
}

}  // namespace

const Operand& Step::operand(std::size_t place) const {
  if (place >= count()) {
    refuse();
  }
  return instruction.operands[place];
}

builtins::Rounding Step::rounding() const {
  using enum builtins::Rounding;
  if (has("rz") || has("rzi")) {
    return rz;
  }
  if (has("rm") || has("rmi")) {
    return rd;
  }
  return has("rp") || has("rpi") ? ru : rn;
}

std::uint64_t Step::get(const Value& value) const {
  std::uint64_t sum = value.constant + (value.index ? registers[*value.index] : 0);
  if (value.offset_index) {
    sum += registers[*value.offset_index];
  }
  if (!value.name.empty()) {
    const std::optional<std::uint64_t> special = special_register(value.name);
    if (!special) {
      end_unsupported("the PTX operand " + value.name, pc);
    }
    sum += *special;
  }
  return value.is_negated ? ~sum & 1U : sum;
}

void Step::set(const Value& value, std::uint64_t bits) const {
  if (!value.index) {
    end_unsupported("the PTX operand " + value.name, pc);
  }
  registers[*value.index] = bits;
}

void Step::refuse() const { end_unsupported("the PTX instruction " + instruction.text, pc); }

namespace {

void interpret(const char* text, std::uint64_t* registers, int count, const void* pc) {
  constexpr int kMostRegisters = 256;
  if (running.thread == nullptr) {
    end_unsupported("inline PTX on the host", pc);
  }
  Prepared& prepared =
      per_machine<std::map<std::pair<const char*, int>, Prepared>>()[{text, count}];
  if (prepared.program.registers == 0) {
    prepared = prepare(text, count);
  }
  const Program& program = prepared.program;
  if (program.registers > kMostRegisters) {
    end_unsupported("inline PTX with so many registers", pc);
  }
  // Not on the heap, since a kernel that is aborted leaves its stack as it is.
  std::array<std::uint64_t, kMostRegisters> own;
  std::fill(std::copy_n(registers, count, own.begin()), own.begin() + program.registers, 0);
  for (std::size_t at = 0; at < program.instructions.size(); ++at) {
    const Step step{program.instructions[at], own, pc};
    if (step.instruction.guard && step.get(*step.instruction.guard) == 0) {
      continue;
    }
    if (step.instruction.name == "bra" && program.labels.contains(step.operand(0).front().name)) {
      at = program.labels.at(step.operand(0).front().name) - 1;
    } else {
      prepared.runs[at](step);
    }
  }
  std::copy_n(own.begin(), count, registers);
}

}  // namespace
}  // namespace gradrig::emulator::ptx

void gradrig::builtins::run_ptx(const char* text, std::uint64_t* registers, int count) {
  emulator::ptx::interpret(text, registers, count, __builtin_return_address(0));
}
