// Clocks the simulated SoC, and joins its host bridge to the socket that is standard input.
#include <poll.h>
#include <sys/socket.h>

#include <chrono>
#include <vector>

#include "Vtop.h"

using Clock = std::chrono::steady_clock;

// A host that waits for a job keeps asking. When it falls silent, time stands still, which spares the processor.
constexpr auto AWAKE = std::chrono::milliseconds(100);
constexpr int RESET_CYCLES = 16, CYCLES_A_LOOK = 32;

int main() {
    static Vtop top;
    std::vector<unsigned char> received(1 << 16), answer;
    long next = 0, count = 0;
    auto cycle = [&] {
        top.rx_valid = next < count;
        top.rx_data = received[next < count ? next : 0];
        top.clk = 0;
        top.eval();
        next += top.rx_valid && top.rx_ready;
        if (top.tx_valid) answer.push_back(top.tx_data);
        top.clk = 1;
        top.eval();
    };
    top.tx_ready = 1;
    for (int n = 0; n < 2 * RESET_CYCLES; n++) {
        top.rst = n < RESET_CYCLES;
        cycle();
    }
    for (auto heard = Clock::now();;) {
        pollfd input{0, POLLIN, 0};
        if (next < count) {
            heard = Clock::now();
        } else if (poll(&input, 1, Clock::now() - heard < AWAKE ? 0 : -1) > 0) {
            next = 0;
            if ((count = recv(0, received.data(), received.size(), 0)) <= 0) return 0;
            heard = Clock::now();
        }
        for (int n = 0; n < CYCLES_A_LOOK; n++) cycle();
        if (!answer.empty() && send(0, answer.data(), answer.size(), MSG_NOSIGNAL) < 0) return 0;
        answer.clear();
    }
}
