// A board for firmware.c: the Verilated design, one page of memory at 0x1000, and errors from 0x2000 up.
#include "system.h"

extern "C" {
void firmware(void* base, void* other_device, int8_t* ram);

// The other device is at null, and reads as 0.
uint32_t board_read(void* base, uint32_t offset) { return base ? static_cast<System*>(base)->read(offset) : 0; }
void board_write(void* base, uint32_t offset, uint32_t word) { static_cast<System*>(base)->write(offset, word); }
int board_irq(void* base) { return static_cast<System*>(base)->top.irq; }
void board_set_latency(void* base, unsigned cycles) { static_cast<System*>(base)->memory.latency = cycles; }

// The interconnect is reset too, and forgets its open bursts.
void board_reset(void* base) {
    auto system = static_cast<System*>(base);
    system->reset();
    system->running = false;
    Memory& memory = system->memory;
    Memory fresh;
    fresh.pages = memory.pages;
    fresh.bytes = std::move(memory.bytes);
    memory = std::move(fresh);
}

void board_print_counts(void* base) {
    const Memory& memory = static_cast<System*>(base)->memory;
    std::printf("bench_counts");
    for (uint64_t count : {memory.read_beats, memory.write_beats, memory.read_stalls, memory.write_stalls})
        std::printf(" %lu", static_cast<unsigned long>(count));
    std::printf("\n");
}

unsigned long board_wait_for_irq(void* base) {
    auto system = static_cast<System*>(base);
    while (system->running) system->tick();
    return system->cycles;
}
}

int main() {
    System system;
    system.deadline = 20000;
    system.memory.latency = 20;
    system.memory.bandwidth = 0.5;
    system.memory.pages = {1};
    system.memory.bytes.resize(PAGE_BYTES);
    system.memory.read_errors = {0x2000, UINT64_MAX};
    system.reset();
    firmware(&system, nullptr, reinterpret_cast<int8_t*>(system.memory.bytes.data()));
}
