// The AXI4 slave that `MemoryTiming` describes. It notes what it is asked, for sim/bus_rules.py to judge.
#pragma once

#include <algorithm>
#include <deque>
#include <unordered_map>

#include "bench.h"

struct Addresses {
    uint64_t first = 1, last = 0;
    bool meets(uint64_t address, uint64_t bytes) const {
        return std::max(first, address) <= std::min(last, address + bytes - 1);
    }
};

enum Waits { NEVER, ADDRESS_FOR_DATA, DATA_FOR_ADDRESS, READS_FOR_WRITES, WRITES_FOR_READS };

// What a memory holds: the numbers of its pages, in any order, and those pages end to end.
struct Pages {
    std::vector<uint64_t> pages;
    std::vector<uint8_t> bytes;

    uint8_t* find(uint64_t address) {
        for (size_t n = index.size(); n < pages.size(); n++) index[pages[n]] = n;
        auto page = index.find(address / PAGE_BYTES);
        return page == index.end() ? nullptr : &bytes[page->second * PAGE_BYTES + address % PAGE_BYTES];
    }

    // As `find`, but a page that is missing is added.
    uint8_t* map(uint64_t address) {
        if (uint8_t* found = find(address)) return found;
        pages.push_back(address / PAGE_BYTES);
        bytes.resize(bytes.size() + PAGE_BYTES, FILLER);
        return find(address);
    }

  private:
    std::unordered_map<uint64_t, size_t> index;
};

struct Memory : Pages {
    static constexpr uint8_t DECERR = 3;

    uint64_t latency = 1;
    double bandwidth = 1;
    // The most in flight each way.
    size_t bursts = SIZE_MAX;
    Addresses read_errors, write_errors;
    int waits = NEVER;

    // Off for a job that nobody judges, which may be of any length.
    bool traces = false;
    std::vector<uint64_t> ar, aw, w;
    uint64_t read_beats = 0, write_beats = 0, read_stalls = 0, write_stalls = 0, responses = 0;

    void drive(Vtop& top, uint64_t now) {
        credit += bandwidth;
        bool turn = credit >= 1;
        credit -= turn;

        bool full = writes.size() + answers.size() >= bursts;
        top.m_axi_arready = reads.size() < bursts;
        top.m_axi_awready =
            !full && (waits != ADDRESS_FOR_DATA || (writes.empty() && (top.m_axi_wvalid || !beats.empty())));
        top.m_axi_wready = turn && ((waits != DATA_FOR_ADDRESS && !full) || !writes.empty()) &&
                           (waits != WRITES_FOR_READS || reads.empty());
        top.m_axi_bvalid = !answers.empty() && answers.front().due <= now;
        if (top.m_axi_bvalid) {
            top.m_axi_bid = answers.front().id;
            top.m_axi_bresp = answers.front().failed ? DECERR : 0;
        }
        if (offering) return;
        bool held = waits == READS_FOR_WRITES && !writes.empty();
        top.m_axi_rvalid = offering = turn && !held && !reads.empty() && reads.front().due <= now;
        if (!offering) return;
        const Burst& burst = reads.front();
        bool failed = read_errors.meets(burst.address, BUS_BYTES);
        const uint8_t* word = failed ? nullptr : find(burst.address);
        void* data = &top.m_axi_rdata;
        word ? std::memcpy(data, word, BUS_BYTES) : std::memset(data, FILLER, BUS_BYTES);
        top.m_axi_rid = burst.id;
        top.m_axi_rresp = failed ? DECERR : 0;
        top.m_axi_rlast = burst.left == 1;
    }

    void sample(const Vtop& top, uint64_t now) {
        read_stalls += top.m_axi_rready && !offering;
        write_stalls += top.m_axi_wvalid && !top.m_axi_wready;
        if (top.m_axi_arvalid && top.m_axi_arready) {
            note(ar, {top.m_axi_araddr, top.m_axi_arlen, top.m_axi_arsize, top.m_axi_arburst});
            reads.push_back({word_of(top.m_axi_araddr), top.m_axi_arlen + 1u, top.m_axi_arid, now + latency});
        }
        if (offering && top.m_axi_rready) {
            offering = false;
            read_beats++;
            if (reads.front().advance()) reads.pop_front();
        }
        if (top.m_axi_awvalid && top.m_axi_awready) {
            note(aw, {top.m_axi_awaddr, top.m_axi_awlen, top.m_axi_awsize, top.m_axi_awburst});
            writes.push_back({word_of(top.m_axi_awaddr), top.m_axi_awlen + 1u, top.m_axi_awid});
        }
        if (top.m_axi_wvalid && top.m_axi_wready) {
            write_beats++;
            note(w, {top.m_axi_wstrb, top.m_axi_wlast});
            beats.push_back({top.m_axi_wstrb});
            std::memcpy(beats.back().data, &top.m_axi_wdata, BUS_BYTES);
        }
        if (top.m_axi_bvalid && top.m_axi_bready) {
            responses++;
            answers.pop_front();
        }
        for (; !writes.empty() && !beats.empty(); beats.pop_front()) store(beats.front(), now);
    }

  private:
    struct Burst {
        uint64_t address;
        unsigned left, id;
        uint64_t due = 0;
        bool failed = false;

        // True after the last beat.
        bool advance() {
            address += BUS_BYTES;
            return --left == 0;
        }
    };
    struct Beat {
        uint64_t strobes;
        uint8_t data[BUS_BYTES] = {};
    };

    std::deque<Burst> reads, writes, answers;
    // Data that has come ahead of its address.
    std::deque<Beat> beats;
    double credit = 0;
    bool offering = false;

    static uint64_t word_of(uint64_t address) { return address / BUS_BYTES * BUS_BYTES; }

    void note(std::vector<uint64_t>& trace, std::initializer_list<uint64_t> fields) {
        if (traces) trace.insert(trace.end(), fields);
    }

    void store(const Beat& beat, uint64_t now) {
        Burst& burst = writes.front();
        uint8_t* word = find(burst.address);
        for (int n = 0; n < BUS_BYTES; n++) {
            if (!(beat.strobes >> n & 1)) continue;
            if (write_errors.meets(burst.address + n, 1)) burst.failed = true;
            else if (word) word[n] = beat.data[n];
        }
        if (!burst.advance()) return;
        burst.due = now + latency;
        answers.push_back(burst);
        writes.pop_front();
    }
};
