// Plays the beats in the current folder into a design with streams. Arguments: jobs, deadline in cycles.
#include <algorithm>

#include "bench.h"

struct Stream {
    std::string name;
    size_t bytes;
    void* data;
    CData *valid, *ready, *last;
    // Every job's beats, end to end, and where each job's stop.
    std::vector<uint8_t> beats = {};
    std::vector<size_t> ends = {};
    size_t position = 0, job = 0;

    void offer() {
        *valid = position < beats.size();
        if (!*valid) return;
        std::memcpy(data, &beats[position], bytes);
        // A job may have no beats for this port.
        while (ends[job] <= position) job++;
        *last = position + bytes == ends[job];
    }
};

#define STREAM(name, bytes, data, valid, ready, last) Stream{name, bytes, &top.data, &top.valid, &top.ready, &top.last}

struct Bench : Clocked {
    std::vector<Stream> inputs{INPUTS}, outputs{OUTPUTS};
    size_t finished = 0;
    std::vector<uint64_t> commanded;
    uint64_t first_beat = 0;
    Record record;

    void tick(size_t jobs) {
        for (Stream& input : inputs) input.offer();
        for (Stream& output : outputs) *output.ready = 1;
        settle();
        for (Stream& input : inputs) {
            if (!*input.valid || !*input.ready) continue;
            if (&input == &inputs[0]) commanded.push_back(now);
            input.position += input.bytes;
        }
        for (Stream& output : outputs)
            if (*output.valid) receive(output, jobs);
        if (finished < slowest().job) Record::append(record.cycles, std::to_string(now - commanded[finished++]));
        edge();
    }

    void receive(Stream& output, size_t jobs) {
        if (output.job == jobs) throw Fault{output.name + " offers more beats after the last job's tlast"};
        if (output.job == commanded.size()) throw Fault{output.name + " offers a beat before its job's command"};
        if (&output == &outputs.back()) {
            if (output.beats.empty()) first_beat = now;
            if (*output.last) Record::append(record.spans, std::to_string(now - first_beat));
        }
        auto beat = static_cast<const uint8_t*>(output.data);
        output.beats.insert(output.beats.end(), beat, beat + output.bytes);
        if (!*output.last) return;
        save(job_file(output.job++, output.name), output.beats);
        output.beats.clear();
    }

    const Stream& slowest() const {
        return *std::min_element(outputs.begin(), outputs.end(), [](auto& a, auto& b) { return a.job < b.job; });
    }

    std::string waiting() const {
        std::string names;
        for (const Stream& input : inputs)
            if (input.position < input.beats.size()) Record::append(names, input.name);
        return names;
    }
};

int main(int, char** arguments) {
    size_t jobs = std::stoull(arguments[1]);
    Bench bench;
    bench.deadline = std::stoull(arguments[2]);
    for (Stream& input : bench.inputs) {
        for (size_t job = 0; job < jobs; job++) {
            auto beats = load<uint8_t>(job_file(job, input.name));
            input.beats.insert(input.beats.end(), beats.begin(), beats.end());
            input.ends.push_back(input.beats.size());
        }
    }
    try {
        bench.reset();
        while (bench.finished < jobs) bench.tick(jobs);
        for (int n = 0; n < AFTERWARDS; n++) bench.tick(jobs);
        if (!bench.waiting().empty()) throw Fault{"the jobs ended with beats left on " + bench.waiting()};
    } catch (const Fault& fault) {
        bench.record.fault = fault.description;
    } catch (const Hang&) {
        std::string waiting = bench.waiting();
        bench.record.fault = "the design hangs: the watchdog saw no tlast on " + bench.slowest().name + " for job " +
                             std::to_string(bench.finished) + " within " + arguments[2] + " cycles, " +
                             (waiting.empty() ? "though it took every input" : "with beats waiting on " + waiting);
    }
    bench.record.write();
}
