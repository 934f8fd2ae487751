// PTX's memory and synchronisation instructions.
#include "emulator/memory.hpp"

#include <cuda_runtime.h>

#include "emulator/detector/accesses.hpp"
#include "emulator/detector/bounds.hpp"
#include "emulator/detector/findings.hpp"
#include "emulator/execution/block.hpp"
#include "emulator/execution/flags.hpp"
#include "emulator/execution/warp.hpp"
#include "emulator/ptx/step.hpp"

namespace gradrig::emulator::ptx {
namespace {

/// The upper 32 bits that PTX's shared memory addresses omit.
struct SharedPages {
  std::set<std::uint64_t> all;
};

bool is_of_shared(const Step& step) { return step.has("shared") || step.has("shared::cta"); }

std::byte* address_in(const Step& step, std::size_t place) {
  // NOLINTBEGIN(performance-no-int-to-ptr): PTX has only numbers
  const std::uint64_t bits = step.bits(place);
  if (is_of_shared(step)) {
    for (const std::uint64_t upper : per_machine<SharedPages>().all) {
      auto* address = reinterpret_cast<std::byte*>(upper | low_bits(bits, 32));
      if (const Region* region = region_near(address);
          region != nullptr && region->space == Space::shared) {
        return address;
      }
    }
  }
  return reinterpret_cast<std::byte*>(bits);
  // NOLINTEND(performance-no-int-to-ptr)
}

Scope scope_of(const Step& step) {
  if (step.has("cta")) {
    return Scope::block;
  }
  return step.has("sys") ? Scope::system : Scope::device;
}

void announce_access(const Step& step, const std::byte* address, std::size_t bytes, bool writes) {
  if (reinterpret_cast<std::uintptr_t>(address) % bytes != 0 && is_first("misaligned", step.pc)) {
    report(misaligned(step.pc, address, bytes));
  }
  const Kind as_volatile = writes ? Kind::volatile_write : Kind::volatile_read;
  if (step.has("relaxed") || step.has("acquire") || step.has("release")) {
    on_strong_access(step.pc, address, bytes, as_volatile);
  } else if (step.has("volatile")) {
    on_volatile(step.pc, address, bytes, as_volatile);
  } else {
    on_access(step.pc, address, bytes, writes ? Kind::write : Kind::read);
  }
}

void load(const Step& step) {
  const std::size_t width = step.type().total_bits() / 8;
  const std::byte* address = address_in(step, 1);
  announce_access(step, address, width * step.operand(0).size(), false);
  for (const Value& value : step.operand(0)) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, std::exchange(address, address + width), width);
    step.set(value, extended(bits, step.type()));
  }
}

void store(const Step& step) {
  const std::size_t width = step.type().total_bits() / 8;
  std::byte* address = address_in(step, 0);
  if (step.has("release")) {
    builtins::fence(scope_of(step));
  }
  announce_access(step, address, width * step.operand(1).size(), true);
  for (const Value& value : step.operand(1)) {
    const std::uint64_t bits = step.get(value);
    std::memcpy(std::exchange(address, address + width), &bits, width);
  }
}

std::uint64_t updated(const Step& step, std::uint64_t old, std::uint64_t value) {
  const Type type = step.type();
  if (type.is_float() && step.has("add")) {
    std::uint64_t sums = 0;
    for (int shift = 0; shift < type.total_bits(); shift += type.bits) {
      sums |= from_real(to_real(old >> shift, type) + to_real(value >> shift, type), type) << shift;
    }
    return sums;
  }
  const std::uint64_t sign = type.is_signed() ? 1ULL << (type.bits - 1) : 0;
  const bool is_less = (value ^ sign) < (old ^ sign);
  const std::array<std::pair<const char*, std::uint64_t>, 8> results{
      {{"add", old + value},
       {"and", old & value},
       {"or", old | value},
       {"xor", old ^ value},
       {"min", is_less ? value : old},
       {"max", is_less ? old : value},
       {"inc", old >= value ? 0 : old + 1},
       {"dec", old == 0 || old > value ? value : old - 1}}};
  const auto* found =
      std::ranges::find_if(results, [&](auto each) { return step.has(each.first); });
  return found == results.end() ? value : low_bits(found->second, type.bits);
}

void update(const Step& step) {
  using builtins::Atomic;
  const Type type = step.type();
  const std::size_t at = step.instruction.name == "red" ? 0 : 1;
  if (type.is_float() && !step.has("add") && !step.has("exch")) {
    step.refuse();
  }
  if (step.has("release") || step.has("acq_rel")) {
    builtins::fence(scope_of(step));
  }
  const auto operand = [&](std::size_t place) {
    return low_bits(step.bits(place), type.total_bits());
  };
  const auto run = [&](Atomic kind, builtins::Combine combine, std::uint64_t value,
                       std::uint64_t extra) {
    return run_atomic(step.pc, address_in(step, at), type.total_bits() / 8, scope_of(step), kind,
                      combine, value, extra);
  };
  const std::uint64_t old =
      step.has("cas")
          ? run(
                Atomic::compare_and_swap,
                [](std::uint64_t a, std::uint64_t b, std::uint64_t c) { return a == c ? b : a; },
                operand(at + 2), operand(at + 1))
          : run(
                step.has("exch") ? Atomic::exchange : Atomic::update,
                [](std::uint64_t a, std::uint64_t b, std::uint64_t own) {
                  return updated(*std::bit_cast<const Step*>(own), a, b);
                },
                operand(at + 1), std::bit_cast<std::uint64_t>(&step));
  if (step.has("cas") && (step.has("acquire") || step.has("acq_rel"))) {
    builtins::fence(scope_of(step));
  }
  at == 0 ? void() : step.give(old);
}

void convert_address(const Step& step) {
  std::byte* address = address_in(step, 1);
  step.give(step.has("to") && is_of_shared(step) ? builtins::shared_address(address)
                                                 : std::bit_cast<std::uint64_t>(address));
}

void barrier(const Step& step) {
  if (step.has("warp")) {
    warp_operation(Thread::State::at_syncwarp, step.bits(0), 0, step.pc);
    return;
  }
  // All PTX barriers count as one barrier, whatever their source line.
  const unsigned threads = blockDim.x * blockDim.y * blockDim.z;
  if (step.count() > 1 && low_bits(step.bits(1), 32) < threads) {
    end_unsupported("a barrier for part of a block", step.pc);
  }
  wait_at_barrier(false, std::source_location::current(), step.pc);
}

void shuffle(const Step& step) {
  const int lane = builtins::lane();
  const auto distance = static_cast<int>(step.bits(2) & 31U);
  const auto segment = static_cast<int>((step.bits(3) >> 8U) & 31U);
  const int limit = (lane & segment) | (static_cast<int>(step.bits(3) & 31U) & ~segment);
  int source = (lane & segment) | (distance & ~segment);
  if (!step.has("idx")) {
    source = step.has("bfly") ? lane ^ distance : lane + (step.has("up") ? -distance : distance);
  }
  const bool is_inside = step.has("up") ? source >= limit : source <= limit;
  const std::uint64_t bits =
      shuffle_at(step.pc, step.bits(4), step.bits(1), is_inside ? source : lane);
  step.set(step.operand(0).back(), is_inside ? 1 : 0);
  step.give(bits);
}

void do_nothing(const Step& /*step*/) {}

}  // namespace

Meanings memory_meanings() {
  constexpr std::string_view kOfAccesses =
      " global shared shared::cta const v2 v4 v8 volatile relaxed acquire release cta gpu sys ";
  constexpr std::string_view kOfAtomics =
      " global shared shared::cta relaxed acquire release acq_rel cta gpu sys noftz add and or xor "
      "min max inc dec exch cas ";
  constexpr auto kFence = [](const Step& step) { builtins::fence(scope_of(step)); };
  return {{"ld", {load, kOfAccesses}},
          {"st", {store, kOfAccesses}},
          {"atom", {update, kOfAtomics}},
          {"red", {update, kOfAtomics}},
          {"cvta", {convert_address, " to global shared shared::cta "}},
          {"fence", {kFence, " sc acq_rel acquire release cta gpu sys "}},
          {"membar", {kFence, " cta gl sys "}},
          {"bar", {barrier, " sync cta warp "}},
          {"barrier", {barrier, " sync cta "}},
          {"shfl", {shuffle, " sync up down bfly idx "}},
          {"nanosleep", {[](const Step& step) { wait(Thread::State::polling, step.pc); }}},
          {"trap", {[](const Step& step) { trap_at(step.pc); }}},
          {"prefetch", {do_nothing, " global "}},
          {"createpolicy", {do_nothing, " fractional "}},
          {"griddepcontrol", {do_nothing, " wait launch_dependents "}}};
}

}  // namespace gradrig::emulator::ptx

std::size_t gradrig::builtins::shared_address(const volatile void* pointer) {
  const auto bits = reinterpret_cast<std::uintptr_t>(pointer);
  if (bits >> 32U != 0) {
    emulator::per_machine<emulator::ptx::SharedPages>().all.insert(bits >> 32U << 32U);
  }
  return static_cast<std::uint32_t>(bits);
}
