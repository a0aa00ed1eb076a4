// Runs the jobs in the current folder on an accelerator.
// Arguments: jobs, deadline in cycles, and the memory's latency, bandwidth and bursts in flight (0 for any number).
#include "system.h"

static void save_trace(const Memory& memory, size_t job) {
    save(job_file(job, "ar"), memory.ar);
    save(job_file(job, "aw"), memory.aw);
    save(job_file(job, "w"), memory.w);
}

static void run_job(System& system, size_t job, Record& record) {
    Memory& memory = system.memory;
    memory.pages = load<uint64_t>(job_file(job, "pages"));
    memory.bytes = load<uint8_t>(job_file(job, "memory"));
    std::ifstream script(job_file(job, "script"));
    script >> memory.read_errors.first >> memory.read_errors.last;
    script >> memory.write_errors.first >> memory.write_errors.last >> memory.waits;
    for (uint32_t offset, word; script >> offset >> word;) system.write(offset, word);

    system.write(CONTROL_OFFSET, START_FLAG);
    while (system.running) system.tick();
    uint64_t status = system.read(STATUS_OFFSET), counted = system.read(CYCLES_OFFSET);
    counted |= uint64_t{system.read(CYCLES_OFFSET + 4)} << 32;
    system.write(STATE_OFFSET, DONE_FLAG);
    if (system.top.irq) throw Fault{"irq stays high after done is cleared"};

    save(job_file(job, "memory"), memory.bytes);
    save_trace(memory, job);
    save(job_file(job, "ttl"), system.edges);
    std::string ending;
    for (uint64_t number : {status, counted, memory.read_beats, memory.responses})
        Record::append(ending, std::to_string(number));
    for (uint32_t offset : std::vector<uint32_t>{RESULT_OFFSETS}) Record::append(ending, std::to_string(system.read(offset)));
    Record::append(record.endings, "[" + ending + "]");
    Record::append(record.cycles, std::to_string(system.cycles));
}

int main(int, char** arguments) {
    size_t jobs = std::stoull(arguments[1]), job = 0;
    System system;
    Record record;
    system.deadline = std::stoull(arguments[2]);
    try {
        system.reset();
        for (; job < jobs; job++) {
            system.memory = Memory();
            system.memory.latency = std::stoull(arguments[3]);
            system.memory.bandwidth = std::stod(arguments[4]);
            if (size_t bursts = std::stoull(arguments[5])) system.memory.bursts = bursts;
            run_job(system, job, record);
        }
        for (int n = 0; n < AFTERWARDS; n++) system.tick();
    } catch (const Fault& fault) {
        record.fault = fault.description;
    } catch (const Hang&) {
        record.fault = "the design hangs: the watchdog saw no end of job " + std::to_string(job) + " within " +
                       arguments[2] + " cycles";
    }
    // The trace of a job that did not end may show why.
    if (job < jobs) save_trace(system.memory, job);
    record.write();
}
