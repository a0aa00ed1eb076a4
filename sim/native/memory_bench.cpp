// An accelerator and its memory, which serve the requests of sim/native/transport.py until that hangs up.
// Standard input is a socket. Arguments: the memory's latency, bandwidth and bursts in flight (0 for any number).
#include <memory>

#include "system.h"

enum Request : uint64_t { READ, WRITE, READ_REGISTER, WRITE_REGISTER, WAIT, RESET, WATCH, IDLE, COUNTS, TRACE };
// Cycles within which a register must answer.
constexpr uint64_t PATIENCE = 1 << 16;

class Server {
    FILE *requests = fdopen(0, "r"), *answers = fdopen(0, "w");
    Memory blank;
    std::unique_ptr<System> system = std::make_unique<System>();

    void receive(void* data, size_t size) {
        if (std::fread(data, 1, size, requests) != size) std::exit(0);
    }

    // An answer is whether it tells of a fault, its length, and its bytes.
    void open_answer(uint64_t size, bool is_fault = false) {
        uint64_t header[] = {is_fault, size};
        std::fwrite(header, sizeof header, 1, answers);
    }

    void answer(const std::vector<uint64_t>& numbers = {}) {
        open_answer(8 * numbers.size());
        std::fwrite(numbers.data(), 8, numbers.size(), answers);
    }

    void complain(const std::string& fault) {
        open_answer(fault.size(), true);
        std::fputs(fault.c_str(), answers);
    }

    template <class Move> void by_pages(uint64_t address, uint64_t size, Move move) {
        for (uint64_t part; size; address += part, size -= part) {
            part = std::min(size, PAGE_BYTES - address % PAGE_BYTES);
            move(system->memory.map(address), part);
        }
    }

    // All of a memory is forgotten but what it holds.
    Memory renewed() {
        Memory memory = blank;
        static_cast<Pages&>(memory) = std::move(system->memory);
        return memory;
    }

    void serve(uint64_t request, const uint64_t* n) {
        Memory& memory = system->memory;
        system->deadline = request == WAIT ? UINT64_MAX : system->now + PATIENCE;
        switch (request) {
        case READ:
            open_answer(n[1]);
            return by_pages(n[0], n[1], [&](uint8_t* data, size_t size) { std::fwrite(data, 1, size, answers); });
        case WRITE:
            by_pages(n[0], n[1], [&](uint8_t* data, size_t size) { receive(data, size); });
            break;
        case READ_REGISTER: return answer({system->read(n[0])});
        case WRITE_REGISTER:
            system->write(n[0], n[1]);
            if (n[0] == STATE_OFFSET && n[1] & DONE_FLAG && system->top.irq)
                throw Fault{"irq stays high after done is cleared"};
            break;
        case WAIT:
            for (uint64_t left = n[0]; left && system->running; left--) system->tick();
            if (!memory.traces) system->edges.clear();
            return answer({!system->running});
        case RESET: {
            // A new model, as `rst` leaves the design's own RAMs as they are.
            Memory kept = renewed();
            system.reset();
            system = std::make_unique<System>();
            system->memory = std::move(kept);
            system->reports = false;
            system->reset();
            break;
        }
        case WATCH:
            memory = renewed();
            memory.traces = true;
            memory.read_errors = {n[0], n[1]};
            memory.write_errors = {n[2], n[3]};
            memory.waits = n[4];
            break;
        case IDLE:
            for (int cycle = 0; cycle < AFTERWARDS; cycle++) system->tick();
            break;
        case COUNTS:
            return answer({system->cycles, memory.responses, memory.read_beats, memory.write_beats, memory.read_stalls,
                           memory.write_stalls});
        case TRACE:
            return answer(*std::vector{&memory.ar, &memory.aw, &memory.w, &system->edges, &system->activity}[n[0]]);
        }
        answer();
    }

  public:
    explicit Server(char** arguments) {
        blank.latency = std::stoull(arguments[1]);
        blank.bandwidth = std::stod(arguments[2]);
        if (size_t bursts = std::stoull(arguments[3])) blank.bursts = bursts;
    }

    void step() {
        uint64_t numbers[6];
        receive(numbers, sizeof numbers);
        try {
            serve(numbers[0], numbers + 1);
        } catch (const Fault& fault) {
            complain(fault.description);
        } catch (const Hang&) {
            complain("the design hangs: a register gave no answer within " + std::to_string(PATIENCE) + " cycles");
        }
        std::fflush(answers);
    }
};

int main(int, char** arguments) {
    for (Server server(arguments);;) server.step();
}
