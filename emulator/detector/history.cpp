#include "emulator/detector/history.hpp"

#include <algorithm>

namespace gradrig::emulator {

std::uint64_t History::Record::block_at(Tick tick) const {
  return std::prev(std::ranges::upper_bound(turns, tick, {}, &Turn::start))->block;
}

History::Record& History::enqueue(const char* name, const void* call_site, int device,
                                  std::vector<Tick> earlier) {
  const Tick id = advance();
  ++unfinished_;
  return by_id_
      .emplace_hint(by_id_.end(), id, Record{id, name, call_site, device, std::move(earlier)})
      ->second;
}

void History::begin(Tick id) {
  running_ = &by_id_.at(id);
  running_since_ = advance();
  running_->start = running_->start == 0 ? running_since_ : running_->start;
  by_start_.emplace_hint(by_start_.begin(), running_since_, Interval{UINT64_MAX, running_});
  frontier_ = {id};
}

void History::pause(bool is_finished) {
  running_ = nullptr;
  by_start_.begin()->second.end = advance();
  unfinished_ -= is_finished ? 1 : 0;
}

bool History::note_poll(Tick id) {
  bool is_first = false;
  for (std::vector left{id}; !left.empty();) {
    const auto found = by_id_.find(left.back());
    left.pop_back();
    if (found != by_id_.end() && found->second.synchronized > now_ &&
        !std::exchange(found->second.is_polled, true)) {
      is_first = is_first || *found->second.name != 0;
      std::ranges::copy(found->second.earlier, std::back_inserter(left));
    }
  }
  return is_first;
}

void History::forget_releases() {
  for (auto& [id, record] : by_id_) {
    record.acquired = 0;
  }
}

bool History::precedes_any(Tick id, const std::set<Tick>& others) const {
  std::set<Tick> left(others.upper_bound(id), others.end());
  while (!left.empty() && *left.rbegin() > id) {
    if (const Record* later = record(left.extract(std::prev(left.end())).value())) {
      left.insert(later->earlier.begin(), later->earlier.end());
    }
  }
  return left.contains(id);
}

void History::synchronize(Tick id) {
  for (std::vector left{id}; !left.empty();) {
    const auto found = by_id_.find(left.back());
    left.pop_back();
    if (found != by_id_.end() && found->second.synchronized > now_) {
      found->second.synchronized = now_;
      std::ranges::copy(found->second.earlier, std::back_inserter(left));
    }
  }
  // Prune rarely, since each pass rescans the operations that are never synchronised.
  if (unfinished_ == 0 && by_id_.size() >= forget_at_) {
    std::erase_if(by_start_,
                  [&](const auto& entry) { return entry.second.record->synchronized <= now_; });
    std::erase_if(by_id_, [&](const auto& entry) { return entry.second.synchronized <= now_; });
    forget_at_ = 2 * by_id_.size();
  }
}

const History::Record* History::record(Tick id) const {
  const auto found = by_id_.find(id);
  return found == by_id_.end() ? nullptr : &found->second;
}

const History::Record* History::record_running_at(Tick tick) const {
  const auto found = by_start_.lower_bound(tick);
  return found != by_start_.end() && tick < found->second.end ? found->second.record : nullptr;
}

bool History::is_synchronized(Tick id) const {
  const Record* found = record(id);
  return found == nullptr || found->synchronized <= now_;
}

bool History::precedes_now(Tick tick) {
  const Record* other = record_running_at(tick);
  if (other == nullptr || running_ == nullptr) {
    return other == nullptr || other->synchronized <= now_;
  }
  if (other->synchronized < running_->id) {
    return true;
  }
  while (other->precedes != running_->id && !frontier_.empty() && *frontier_.begin() >= other->id) {
    const auto found = by_id_.find(frontier_.extract(frontier_.begin()).value());
    if (found != by_id_.end()) {
      found->second.precedes = running_->id;
      frontier_.insert(found->second.earlier.begin(), found->second.earlier.end());
    }
  }
  return other->precedes == running_->id;
}

}  // namespace gradrig::emulator
