// bench FIRST COUNT compares that many pairs. It prints the first mismatches, a line each, and then how many pairs it
// compared and how many differed.
//
// bench FIRST COUNT MULTIPLIES EXPONENT FRACTION RESULT_EXPONENT RESULT_FRACTION writes each pair of any operation and
// the reference's result in binary, for the reference to be checked in its turn.
#include <cinttypes>
#include <cstdio>
#include <string>
#include <vector>

#include "Vtop.h"
#include "operands.h"
#include "unit.h"

namespace {

constexpr int COPIES = sizeof(Vtop::a) / sizeof(uint32_t), SHOWN = 5;
constexpr int IN_FLIGHT = 8;
static_assert(LATENCY < IN_FLIGHT);

// `Format::value`, looked up where a table can hold them all.
class Values {
public:
    explicit Values(const Format& format) : format(format) {
        for (uint32_t word = 0; format.bits() == 16 && word < 1 << 16; word++) table.push_back(format.value(word));
    }
    double operator[](uint32_t word) const { return format.bits() == 16 ? table[word] : format.value(word); }

private:
    const Format format;
    std::vector<double> table;
};

void check(uint64_t first, uint64_t count) {
    constexpr Operation operation{OPERATION};
    const Values operands(operation.operand), results(operation.result);
    VerilatedContext context;
    context.threads(1);
    Vtop top(&context);
    Pair sent[IN_FLIGHT][COPIES];
    uint64_t compared = 0, mismatches = 0;
    for (uint64_t clock = 0; compared < count; clock++) {
        for (int copy = 0; copy < COPIES; copy++) {
            const Pair pair = sent[clock % IN_FLIGHT][copy] = pair_number(first + clock * COPIES + copy, operation);
            top.a[copy] = pair.a;
            top.b[copy] = pair.b;
        }
        top.clk = 0;
        top.eval();
        top.clk = 1;
        top.eval();
        if (clock < LATENCY) continue;
        for (int copy = 0; copy < COPIES && compared < count; copy++, compared++) {
            const auto [a, b] = sent[(clock - LATENCY) % IN_FLIGHT][copy];
            const double wanted = operation(operands[a], operands[b]), found = results[top.o[copy]];
            if (!same(found, wanted) && mismatches++ < SHOWN)
                std::printf("a 0x%x, b 0x%x: hardware %.9g (0x%x), reference %.9g\n", a, b, found, top.o[copy], wanted);
        }
    }
    std::printf("%" PRIu64 " %" PRIu64 "\n", compared, mismatches);
}

void list(const Operation& operation, uint64_t first, uint64_t count) {
    const Values operands(operation.operand);
    for (uint64_t n = first; n < first + count; n++) {
        const Pair pair = pair_number(n, operation);
        const double wanted = operation(operands[pair.a], operands[pair.b]);
        std::fwrite(&pair, sizeof pair, 1, stdout);
        std::fwrite(&wanted, sizeof wanted, 1, stdout);
    }
}

}  // namespace

int main(int argc, char** argv) {
    const std::vector<std::string> words(argv + 1, argv + argc);
    const auto number = [&](int n) { return std::stoi(words.at(n)); };
    const uint64_t first = std::stoull(words.at(0)), count = std::stoull(words.at(1));
    if (words.size() == 2) {
        check(first, count);
    } else {
        list({number(2) == 1, {number(3), number(4)}, {number(5), number(6)}}, first, count);
    }
}
