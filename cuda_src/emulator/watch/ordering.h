// Which accesses CUDA's memory model puts before which.
//
// In a block, barriers and __syncwarp order them. Beyond those it takes a chain: the writer's
// fence, its atomic or volatile write of a flag, the reader's read of that, and the reader's fence.
// A warp's lanes share their part in a chain, and after a barrier so does their block.
#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "watch.h"

namespace wb::emulator::hazards {

// When an access was made, and by whom.
struct Moment {
  uint32_t block;
  uint32_t phase;      // barriers passed, from 1; 0 stands for no access
  uint32_t fences;     // that the whole grid had made
  uint32_t syncwarps;  // that its lane had passed
  uint32_t meetings;   // the same with shuffles and votes, as a clock that meeting lanes share
  uint16_t thread;
};

// A vector clock of the accesses that fences have published. For a warp it has the count of fences
// that they came before, and for a whole block the phase.
class Published {
 public:
  void add(const Moment& fence, bool beyond_block) {
    raise({fence.block, fence.thread / 32, beyond_block}, fence.fences);
    raise({fence.block, WHOLE_BLOCK, beyond_block}, fence.phase);
  }
  void add(const Published& other) {
    for (const auto& [source, time] : other.times_) raise(source, time);
  }

  bool has(const Moment& access, uint32_t reading_block) const {
    return !times_.empty() && (has_in_scope(access, true) ||
                               (access.block == reading_block && has_in_scope(access, false)));
  }
  bool has(const Published& other) const {
    return std::all_of(other.times_.begin(), other.times_.end(),
                       [&](const auto& entry) { return time_of(entry.first) >= entry.second; });
  }

 private:
  using Source = std::tuple<uint32_t, int, bool>;  // a block, a warp, and the fence's scope
  static constexpr int WHOLE_BLOCK = -1;

  void raise(Source source, uint32_t time) { times_[source] = std::max(time_of(source), time); }
  uint32_t time_of(Source source) const {
    const auto found = times_.find(source);
    return found == times_.end() ? 0 : found->second;
  }
  bool has_in_scope(const Moment& access, bool beyond_block) const {
    return access.phase < time_of({access.block, WHOLE_BLOCK, beyond_block}) ||
           access.fences < time_of({access.block, access.thread / 32, beyond_block});
  }

  std::map<Source, uint32_t> times_;
};

// What the writes of each flag have carried, by its address.
using Flags = std::unordered_map<const void*, std::shared_ptr<const Published>>;

// The part of a warp or a block in the chains.
struct Chains {
  Flags read;          // waiting for a fence
  Published acquired;  // what it may read
  Published released;  // what its next write of a flag carries

  bool has_read(const Moment& access, uint32_t reading_block) const {
    return std::any_of(read.begin(), read.end(),
                       [&](const auto& flag) { return flag.second->has(access, reading_block); });
  }
};

class BlockOrder {
 public:
  // Each of these is about the thread that is running.
  Moment now() {
    const Thread& own = threads_[thread_number()];
    if (own.phase > phase_) pass_barrier();
    return {
        number_, own.phase, fences, own.syncwarps[lane], own.meetings, uint16_t(thread_number())};
  }

  bool is_before(const Moment& earlier, const Moment& now) const {
    if (!earlier.phase) return true;
    if (earlier.block == now.block) {
      if (earlier.phase < now.phase || earlier.thread == now.thread) return true;
      const uint32_t seen = threads_[now.thread].syncwarps[earlier.thread % 32];
      if (earlier.thread / 32 == now.thread / 32 && earlier.syncwarps < seen) return true;
    }
    return fences && (block_.acquired.has(earlier, number_) ||
                      warps_[now.thread / 32].acquired.has(earlier, number_));
  }

  // Whether the reader's fence is all that a chain lacks.
  bool has_read_flag_after(const Moment& earlier) {
    return block_.has_read(earlier, number_) || own_warp().has_read(earlier, number_);
  }

  void arrive_at_barrier() { ++threads_[thread_number()].phase; }

  void meet(uint32_t mask, bool orders_memory) {
    Thread& own = threads_[thread_number()];
    const uint64_t given = uint64_t(own.meetings + 1) << 32 | own.syncwarps[lane] + 1;
    const uint64_t* words = emulator::gather(mask, given);
    for (int i = 0; i < 32; ++i) {
      if (!words[i]) continue;
      own.meetings = std::max<uint32_t>(own.meetings, words[i] >> 32);
      if (orders_memory) own.syncwarps[i] = uint32_t(words[i]);
    }
  }

  void fence(bool beyond_block) {
    ++fences;
    const Moment moment = now();
    Chains& warp = own_warp();
    for (Chains* chains : {&block_, &warp}) {
      for (const auto& [address, carried] : chains->read) warp.acquired.add(*carried);
    }
    warp.read.clear();
    warp.released.add(warp.acquired);
    warp.released.add(block_.acquired);
    warp.released.add(moment, beyond_block);
  }

  // An atomic or volatile access. The caller has called now().
  void signal(const Access& access) {
    if (!fences) return;
    Flags& flags = access.in_shared() ? shared_flags_ : global_flags;
    const auto found = flags.find(access.address);
    const bool is_known = found != flags.end();
    Chains& warp = own_warp();
    if (access.operation != STORE && is_known) warp.read[access.address] = found->second;
    if (access.operation == LOAD) return;

    static const Published NOTHING;
    const Published& before = is_known ? *found->second : NOTHING;
    if (before.has(warp.released) && before.has(block_.released)) return;
    const auto after = std::make_shared<Published>(before);  // Readers keep the old one.
    after->add(warp.released);
    after->add(block_.released);
    flags[access.address] = after;
  }

  // Of the launch.
  static inline uint32_t fences;
  static inline Flags global_flags;

 private:
  struct Thread {
    uint32_t phase = 1, meetings = 0;
    uint32_t syncwarps[32] = {};  // that each lane of the warp had passed when they last met
  };

  Chains& own_warp() { return warps_[thread_number() / 32]; }

  // The first thread to get past it does this, while all the others still stand there.
  void pass_barrier() {
    phase_ = threads_[thread_number()].phase;
    for (Chains& warp : warps_) {
      for (const auto& [address, carried] : warp.read) block_.read[address] = carried;
      block_.acquired.add(warp.acquired);
      block_.released.add(warp.released);
      warp = {};
    }
  }

  const uint32_t number_ = block_number();
  uint32_t phase_ = 1;
  std::vector<Thread> threads_{block_threads()};
  std::vector<Chains> warps_{(block_threads() + 31) / 32};
  Chains block_;
  Flags shared_flags_;
};

}  // namespace wb::emulator::hazards
