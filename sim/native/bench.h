// What the two native benches share: the clock, the watchdog, and the files of sim/plan.py.
#pragma once

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <stdexcept>
#include <string>
#include <vector>

#include "Vtop.h"
#include "design.h"

// Cycles for which a design must stay quiet after the last job.
constexpr int AFTERWARDS = 32;

struct Fault {
    std::string description;
};
struct Hang {};

inline std::string job_file(size_t job, const std::string& part) { return std::to_string(job) + "." + part + ".bin"; }

template <class T> std::vector<T> load(const std::string& path) {
    std::ifstream file;
    file.exceptions(std::ios::failbit);
    file.open(path, std::ios::binary | std::ios::ate);
    std::vector<T> items(file.tellg() / sizeof(T));
    file.seekg(0).read(reinterpret_cast<char*>(items.data()), items.size() * sizeof(T));
    return items;
}

template <class Items> void save(const std::string& path, const Items& items) {
    std::ofstream file;
    file.exceptions(std::ios::failbit | std::ios::badbit);
    file.open(path, std::ios::binary);
    file.write(reinterpret_cast<const char*>(items.data()), items.size() * sizeof(items[0])).flush();
}

// A cycle is: set the inputs, `settle`, look at the pins, `edge`.
struct Clocked {
    VerilatedContext context;
    Vtop top{&context};
    uint64_t now = 0, deadline = UINT64_MAX;
    bool reports = true;

    void settle() {
        top.clk = 0;
        top.eval();
    }

    void edge() {
        top.clk = 1;
        top.eval();
        if (++now > deadline) throw Hang{};
        // For the progress bar. If nobody reads it any more, SIGPIPE ends this process.
        if (reports && now % 8192 == 0) {
            std::printf("%llu\n", static_cast<unsigned long long>(now));
            std::fflush(stdout);
        }
    }

    void reset() {
        top.rst = 1;
        for (int n = 0; n < 2; n++) settle(), edge();
        top.rst = 0;
    }
};

struct Record {
    std::string cycles, spans, fault;
    std::chrono::steady_clock::time_point started = std::chrono::steady_clock::now();

    static void append(std::string& list, const std::string& item) { list += (list.empty() ? "" : ", ") + item; }

    // A fault is made of our own words and of pins' names, so it needs no escapes.
    void write() const {
        std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - started;
        save("record.json", "{\"cycles\": [" + cycles + "], \"spans\": [" + spans + "], \"fault\": " +
                                (fault.empty() ? "null" : '"' + fault + '"') +
                                ", \"seconds\": " + std::to_string(seconds.count()) + "}");
    }
};

// Holds a channel that the design drives to the rule that an offer stands until it is taken.
class Steady {
    std::string name;
    std::vector<uint8_t> held;

  public:
    explicit Steady(std::string channel) : name(std::move(channel)) {}

    template <class... Pins> void check(bool valid, bool ready, const Pins&... pins) {
        if (held.empty() && (!valid || ready)) return;
        std::vector<uint8_t> offered;
        (offered.insert(offered.end(), (const uint8_t*)&pins, (const uint8_t*)&pins + sizeof pins), ...);
        if (!held.empty() && (!valid || offered != held))
            throw Fault{name + " changed or withdrew its payload while " + name + "ready was low"};
        held = ready ? std::vector<uint8_t>() : offered;
    }
};
