// IEEE 754 arithmetic by way of the processor's doubles. It shares nothing with the hardware's method.
//
// A product of two operands is exact in a double. A sum may not be, but rounding twice gives the same as rounding
// once when the first precision is at least twice the second plus two, as 53 is for 24.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>

inline uint64_t pattern(double value) {
    uint64_t bits;
    std::memcpy(&bits, &value, sizeof bits);
    return bits;
}

inline double power_of_two(int exponent) {
    const uint64_t bits = uint64_t(exponent + 1023) << 52;
    double value;
    std::memcpy(&value, &bits, sizeof value);
    return value;
}

// Tells the zeros apart, and takes any NaN for any other.
inline bool same(double x, double y) { return pattern(x) == pattern(y) || (std::isnan(x) && std::isnan(y)); }

struct Format {
    int exponent_bits, fraction_bits;

    int bits() const { return 1 + exponent_bits + fraction_bits; }
    int bias() const { return (1 << (exponent_bits - 1)) - 1; }
    int top() const { return (1 << exponent_bits) - 1; }

    double value(uint32_t word) const {
        const int one = 1 << fraction_bits, fraction = word & (one - 1), exponent = word >> fraction_bits & top();
        const double sign = 1 - 2 * int(word >> (bits() - 1));
        if (exponent == top()) return fraction ? NAN : sign * INFINITY;
        if (exponent == 0) return sign * fraction * power_of_two(1 - bias() - fraction_bits);
        return sign * (one + fraction) * power_of_two(exponent - bias() - fraction_bits);
    }

    // Adding a number whose last place is the format's makes the processor round there, to nearest even.
    double rounded(double exact) const {
        const int exponent = std::clamp(int(pattern(exact) >> 52 & 0x7ff) - 1023, 1 - bias(), bias() + 1);
        const double large = power_of_two(exponent - fraction_bits + 52);
        const double magnitude = (std::fabs(exact) + large) - large;
        return std::copysign(magnitude >= power_of_two(bias() + 1) ? INFINITY : magnitude, exact);
    }
};

struct Operation {
    bool multiplies;
    Format operand, result;

    double operator()(double a, double b) const { return result.rounded(multiplies ? a * b : a + b); }
};
