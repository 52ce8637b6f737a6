// Gathers a kernel's memory accesses into the requests that its warps would make.
//
// Lanes share a request when they reach the same site for the nth time since they last met.

#include <algorithm>
#include <list>
#include <map>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "watch.h"

namespace wb::emulator::tracer {
namespace {

// workbench/trace/instructions.py has the same structure.
struct Request {
  uint32_t block, warp, phase;  // A phase ends at a barrier.
  uint32_t site;
  uint32_t lanes, bytes;
  int16_t memory;
  Operation operation;
  bool is_word;
  uint32_t offsets[32];
};

// Its phase and clock, the number of its site, how often a lane was there before, and its memory.
using Occasion = std::tuple<uint32_t, uint64_t, uint32_t, uint32_t, int>;

struct TimedRequest : Request {
  Occasion occasion;
};
using Requests = std::list<TimedRequest>;

struct Lane {
  uint32_t phase = 0;
  uint64_t clock = 0;            // advances whenever the lane meets others, and agrees with theirs
  std::vector<uint32_t> visits;  // by the number of the site
  Requests::iterator latest;
};

struct Warp {
  Requests requests{1};  // after a blank one that every lane starts from
  std::map<Occasion, Requests::iterator> known;
  Lane lanes[32];

  Warp() {
    for (Lane& starting : lanes) starting.latest = requests.begin();
  }
};

using WarpIndex = std::pair<uint32_t, uint32_t>;  // its block, and its place there

std::map<WarpIndex, Warp> warps;
std::pair<const WarpIndex, Warp>* last_warp;
std::unordered_map<uint32_t, uint32_t> site_numbers;
size_t request_count;

Warp& own_warp() {
  const WarpIndex index{block_number(), thread_number() / 32};
  if (!last_warp || last_warp->first != index) last_warp = &*warps.try_emplace(index).first;
  return last_warp->second;
}

void record(const Access& access) {
  Warp& warp = own_warp();
  Lane& own = warp.lanes[lane];
  // Mostly a lane follows the one before it, and that saves both look-ups.
  auto request = std::next(own.latest);
  const bool may_follow = request != warp.requests.end() && request->site == access.site;
  const uint32_t site =
      may_follow ? std::get<2>(request->occasion)
                 : site_numbers.try_emplace(access.site, site_numbers.size()).first->second;
  if (site >= own.visits.size()) own.visits.resize(site + 1);
  const Occasion occasion{own.phase, own.clock, site, own.visits[site]++, access.memory};

  if (!may_follow || request->occasion != occasion) {
    const auto [entry, is_new] = warp.known.try_emplace(occasion);
    if (is_new) {
      if (++request_count > watch.most_requests)
        fault("it makes too many memory requests to trace");
      const auto [block, place] = last_warp->first;
      const Request blank{block,
                          place,
                          own.phase,
                          access.site,
                          0,
                          uint32_t(access.bytes),
                          access.memory,
                          access.operation,
                          access.is_word};
      entry->second = warp.requests.insert(request, {blank, occasion});
    }
    request = entry->second;
  }
  own.latest = request;
  request->lanes |= 1u << lane;
  request->offsets[lane] = access.offset;
}

}  // namespace

void begin() {
  warps.clear();
  site_numbers.clear();
  last_warp = nullptr;
  request_count = 0;
}

void access(const Access& access) { record(access); }

void barrier(uint32_t site) {
  Lane& own = own_warp().lanes[lane];
  own.clock = ~uint64_t(0);  // Lanes meet here whatever their clocks were.
  record({site, BARRIER, false, false, UNWATCHED});
  ++own.phase;
  own.clock = 0;
  own.visits.clear();
}

void gather(uint32_t mask) {
  Lane& own = own_warp().lanes[lane];
  const uint64_t* clocks = emulator::gather(mask, own.clock);
  for (int i = 0; i < 32; ++i) {
    if (mask >> i & 1) own.clock = std::max(own.clock, clocks[i]);
  }
  ++own.clock;
  own.visits.clear();
}

extern "C" size_t wb_trace_size() { return request_count; }

// Hands over the requests, by block, then by warp, then in program order.
extern "C" void wb_take_trace(Request* requests) {
  for (auto& [index, warp] : warps) {
    warp.requests.pop_front();
    warp.requests.sort([](const TimedRequest& a, const TimedRequest& b) {
      return std::tie(a.phase, std::get<1>(a.occasion)) <
             std::tie(b.phase, std::get<1>(b.occasion));
    });
    requests = std::copy(warp.requests.begin(), warp.requests.end(), requests);
  }
  begin();
}

}  // namespace wb::emulator::tracer
