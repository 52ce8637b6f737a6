// Finds races, and reads of global memory that was never written, whether or not they do harm in
// this run. Two accesses to a byte race if either writes and ordering.h puts neither first, unless
// both are atomic, or in global memory atomic or volatile. The gravest race of a launch is kept.

#include <cstdio>
#include <cstring>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "ordering.h"

namespace wb::emulator::hazards {
namespace {

// workbench/trace/races.py has the same two, and explains them.
enum Gravity : uint8_t { NONE, FORMAL, DOUBTFUL, HARMFUL };

struct Race {
  struct Side {
    uint32_t block, thread, site;
    uint32_t operation;
  } sides[2];
  Gravity gravity;
  bool in_shared, within_warp;

  int rank() const { return 2 * gravity + !within_warp; }
};

struct Record : Moment {
  Operation operation;
  bool is_volatile;
  uint32_t site;

  bool is_plain() const { return !is_volatile && operation != ATOMIC; }
};

// Any number of reads or atomics may be unordered. Two of a kind are enough, if they are of
// different warps where possible.
struct History {
  Record store, loads[2], volatile_loads[2], signals[2];
};

// The histories of 256 bytes: one for each word, until an access splits a word.
struct Page {
  static constexpr size_t BYTES = 256;
  size_t grain = 4;
  std::vector<History> histories{BYTES / 4};

  void split() {
    std::vector<History> of_bytes;
    for (const History& word : histories) of_bytes.insert(of_bytes.end(), 4, word);
    histories = std::move(of_bytes);
    grain = 1;
  }
};
using Pages = std::vector<std::unique_ptr<Page>>;

struct Block {
  BlockOrder order;
  Pages shared[2];  // dynamic and static
};

// A store that races is judged once it has been made: it may have changed nothing.
struct Suspect {
  Race race;
  const unsigned char* address;
  std::vector<unsigned char> before;
};

std::unordered_map<uint32_t, Block> blocks;
std::pair<const uint32_t, Block>* last_block;
std::vector<Pages> of_buffers;
size_t access_count, checked_bytes;
Race gravest;
std::optional<Suspect> suspect;
const void* last_load;  // of the running thread, if that was its last access

Block& own_block() {
  const uint32_t number = block_number();
  if (!last_block || last_block->first != number) last_block = &*blocks.try_emplace(number).first;
  return last_block->second;
}

bool of_one_warp(const Record& a, const Record& b) {
  return a.block == b.block && a.thread / 32 == b.thread / 32;
}

Gravity gravity_of(const Record& earlier, const Record& now, const Access& access, bool spins) {
  const bool within_warp = of_one_warp(earlier, now);
  if (!earlier.is_plain() && !now.is_plain()) {
    const bool both_atomic = earlier.operation == ATOMIC && now.operation == ATOMIC;
    if (both_atomic || !access.in_shared()) return NONE;
    return within_warp ? DOUBTFUL : FORMAL;
  }
  if (within_warp && earlier.meetings < now.meetings) return FORMAL;
  if (own_block().order.has_read_flag_after(earlier)) return FORMAL;
  if (within_warp && (earlier.is_volatile || now.is_volatile)) return DOUBTFUL;
  // As in `if (item > *most) atomicMax(most, item)`, where a stale value does no harm.
  const bool peeks = earlier.operation != STORE && now.operation != STORE;
  return peeks && !spins ? DOUBTFUL : HARMFUL;
}

void keep(Race& kept, const Race& race) {
  if (race.gravity && race.rank() > kept.rank()) kept = race;
}

void check(History& history, const Record& now, const Access& access, bool spins, Race& found) {
  const BlockOrder& order = own_block().order;
  const auto compare = [&](const Record& earlier) {
    if (order.is_before(earlier, now)) return;
    keep(found, {{{earlier.block, earlier.thread, earlier.site, earlier.operation},
                  {now.block, now.thread, now.site, now.operation}},
                 gravity_of(earlier, now, access, spins),
                 access.in_shared(),
                 of_one_warp(earlier, now)});
  };
  compare(history.store);
  for (int i = 0; i < 2; ++i) {
    compare(history.signals[i]);
    if (now.operation != LOAD) compare(history.loads[i]), compare(history.volatile_loads[i]);
  }

  if (now.operation == STORE && now.is_plain()) {
    history.store = now;
    return;
  }
  auto& [first, second] = now.operation != LOAD ? history.signals
                          : now.is_volatile     ? history.volatile_loads
                                                : history.loads;
  if (order.is_before(first, now)) {
    first = now;
  } else if (order.is_before(second, now) || of_one_warp(first, second)) {
    second = now;
  }
}

// Null once too much of global memory has histories.
Page* page_at(const Access& access, size_t offset) {
  Pages& pages = access.in_shared() ? own_block().shared[access.memory == STATIC_SHARED]
                                    : of_buffers[access.memory];
  const size_t index = offset / Page::BYTES;
  if (index < pages.size() && pages[index]) return pages[index].get();
  if (!access.in_shared() && (checked_bytes += Page::BYTES) > watch.most_checked_bytes) {
    return nullptr;
  }
  if (index >= pages.size()) pages.resize(index + 1);
  return (pages[index] = std::make_unique<Page>()).get();
}

void require_written(const Access& access) {
  const Buffer& buffer = watch.buffers[access.memory];
  if (access.offset + access.bytes > buffer.size) {
    fault_at("an access past the end of a buffer", access.site);
  }
  if (access.operation == STORE) {
    memset(buffer.written + access.offset, true, access.bytes);
  } else if (memchr(buffer.written + access.offset, false, access.bytes)) {
    fault_at("a read of memory that was never written", access.site);
  }
}

void judge_suspect() {
  if (!suspect) return;
  if (!memcmp(suspect->address, suspect->before.data(), suspect->before.size())) {
    suspect->race.gravity = FORMAL;
  }
  keep(gravest, suspect->race);
  suspect.reset();
}

}  // namespace

void begin() {
  blocks.clear();
  last_block = nullptr;
  of_buffers = std::vector<Pages>(watch.buffer_count);
  access_count = checked_bytes = BlockOrder::fences = 0;
  BlockOrder::global_flags.clear();
  gravest = {};
  suspect.reset();
}

void access(const Access& access) {
  if (++access_count > watch.most_accesses) {
    watch.most_accesses = 0;
    return;
  }
  // The hook of an aggregate's store comes before that of its load, and both before the copy.
  if (access.operation != LOAD) judge_suspect();
  const bool spins = access.operation == LOAD && access.address == last_load;
  if (spins && !access.is_volatile) poll(access.address);
  last_load = access.operation == LOAD ? access.address : nullptr;
  if (access.memory >= 0 && watch.buffers[access.memory].written) require_written(access);

  BlockOrder& order = own_block().order;
  const Record now{order.now(), access.operation, access.is_volatile, access.site};
  Race found{};
  const size_t end = access.memory == UNWATCHED ? 0 : access.offset + access.bytes;
  for (size_t offset = access.offset; offset < end;) {
    Page* const page = page_at(access, offset);
    if (!page) break;
    if (page->grain > 1 && (offset | end) % page->grain) page->split();
    check(page->histories[offset % Page::BYTES / page->grain], now, access, spins, found);
    offset += page->grain;
  }
  if (!now.is_plain()) order.signal(access);

  if (found.gravity > FORMAL && access.operation == STORE && found.rank() > gravest.rank()) {
    suspect = {found, access.address, {access.address, access.address + access.bytes}};
  } else {
    keep(gravest, found);
  }
}

void barrier() { own_block().order.arrive_at_barrier(); }
void gather(uint32_t mask, bool orders_memory) { own_block().order.meet(mask, orders_memory); }
void fence(bool beyond_block) { own_block().order.fence(beyond_block); }

void settle() {
  judge_suspect();
  last_load = nullptr;
}

void end_block() {
  blocks.erase(block_number());
  last_block = nullptr;
}

extern "C" void wb_take_race(Race* race) {
  *race = gravest;
  watch.buffer_count = 0;
  begin();
}

}  // namespace wb::emulator::hazards
