/* Prints each access and fence of one `run`, and then its result. After the start, `state` reads as STATE. */
#include <stdint.h>
#include <stdio.h>

#ifndef STALE
#define STALE 0
#endif

static uint32_t registers[1024];

#define ROPEWALK_READ(base, offset) (printf("R%02X ", offset), ((uint32_t *)(base))[(offset) / 4])
#define ROPEWALK_WRITE(base, offset, word)                                               \
    (printf("W%02X ", offset), ((uint32_t *)(base))[(offset) / 4] = (word),              \
     registers[ROPEWALK_dut_REG_state / 4] = (offset) == ROPEWALK_dut_REG_control ? STATE : 0)
#define ROPEWALK_FENCE() printf("F ")
#include "dut.h"

int main(void) {
    const struct ropewalk_dut_job job = {0};
    registers[ROPEWALK_dut_REG_layout / 4] = ROPEWALK_dut_CHECKSUM;
    registers[ROPEWALK_dut_REG_build / 4] = ROPEWALK_dut_BUILD ^ STALE;
    registers[ROPEWALK_dut_REG_cycles / 4] = 100;
    printf("%d\n", ropewalk_dut_run(registers, &job));
    return 0;
}
