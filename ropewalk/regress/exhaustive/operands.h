// The operands of pair number n. They depend on n alone, so a run is the same however it is shared out.
#pragma once

#include "reference.h"

struct Pair {
    uint32_t a, b;
};

// Every pair of 16-bit words once in 2^32. The odd factor spreads a short run over all signs and exponents.
inline Pair counted_pair(uint64_t n) { return {uint32_t(n >> 16) * 40503 & 0xffff, uint32_t(n) & 0xffff}; }

// SplitMix64.
class Random {
public:
    explicit Random(uint64_t seed) : state(seed) { state = next(); }
    uint32_t word() { return next() >> 32; }
    int below(int bound) { return uint64_t(word()) * bound >> 32; }
    int within(int reach) { return below(2 * reach + 1) - reach; }

private:
    uint64_t next() {
        uint64_t z = state += 0x9e3779b97f4a7c15;
        z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
        z = (z ^ z >> 27) * 0x94d049bb133111eb;
        return z ^ z >> 31;
    }
    uint64_t state;
};

namespace f32 {

constexpr int BIAS = 127, LARGEST = 254;
constexpr uint32_t SIGN = 0x80000000, FRACTION = 0x7fffff;
constexpr uint32_t EXPONENTS[] = {0, 1, 2, 23, 24, 25, 63, 64, 103, 126, 127, 128, 191, 253, 254, 255};
constexpr uint32_t FRACTIONS[] = {0, 1, 2, 0x3fffff, 0x400000, 0x400001, 0x7ffffe, 0x7fffff};
constexpr int CORNERS = 2 * 16 * 8;

inline uint32_t corner(int n) { return n % 2 * SIGN | EXPONENTS[n / 2 % 16] << 23 | FRACTIONS[n / 32]; }

// Runs of zeros and ones at either end make ties, long carries and small subnormals.
inline uint32_t with_exponent(Random& random, int exponent) {
    const uint32_t bits = random.word(), low = (1u << random.below(24)) - 1;
    const uint32_t shapes[] = {bits, bits & ~low, bits & ~low, bits | low, bits & low, (bits & ~low) | 1, bits | ~low};
    return (bits & SIGN) | std::clamp(exponent, 0, LARGEST) << 23 | (shapes[random.below(7)] & FRACTION);
}

// All pairs of corners come first. Of the rest a quarter is uniform, and the others aim at what is hard to round.
inline Pair sampled_pair(uint64_t n, bool multiplies) {
    if (n < CORNERS * CORNERS) return {corner(n / CORNERS), corner(n % CORNERS)};
    Random random(n);
    if (random.below(4) == 0) return {random.word(), random.word()};
    const int exponents[] = {0, random.below(26), LARGEST - random.below(3), random.below(255), random.below(255)};
    const int exponent = exponents[random.below(5)];
    Pair pair{with_exponent(random, exponent), 0};
    if (multiplies) {
        const int products[] = {random.within(26), LARGEST + random.within(2), random.below(255)};
        pair.b = with_exponent(random, products[random.below(3)] - exponent + BIAS);
    } else if (random.below(3) == 0) {
        const int reach = 1 << random.below(24);
        pair.b = (pair.a ^ SIGN) + random.within(reach);
    } else {
        pair.b = with_exponent(random, exponent + random.within(28));
    }
    return random.below(2) ? pair : Pair{pair.b, pair.a};
}

}  // namespace f32

inline Pair pair_number(uint64_t n, const Operation& operation) {
    return operation.operand.bits() == 16 ? counted_pair(n) : f32::sampled_pair(n, operation.multiplies);
}
