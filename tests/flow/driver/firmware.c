/* Drives the array through its generated header alone, and prints what it sees. */
#include <stdint.h>
#include <stdio.h>

uint32_t board_read(void *base, uint32_t offset);
void board_write(void *base, uint32_t offset, uint32_t word);
int board_irq(void *base);
unsigned long board_wait_for_irq(void *base);
void board_set_latency(void *base, unsigned cycles);
void board_reset(void *base);
void board_print_counts(void *base);

#define ROPEWALK_READ board_read
#define ROPEWALK_WRITE board_write
#include "dut.h"

enum { RAM = 0x1000, A = 1, B = 101, C = 200, UNMAPPED = 0x9000 };

static void show(const char *label, int32_t *c) {
    printf("%s", label);
    for (int n = 0; n < 35; n++) {
        printf(" %d", (int)c[n]);
        c[n] = 0;
    }
    printf("\n");
}

void firmware(void *base, void *other_device, int8_t *ram) {
    int32_t *c = (int32_t *)(ram + C);
    for (int n = 0; n < 42; n++) ram[A + n] = (int8_t)(n - 20);
    for (int n = 0; n < 30; n++) ram[B + n] = (int8_t)(n - 9);
    /* B lies transposed. */
    const struct ropewalk_dut_job job = {
        .i_bound = 7, .j_bound = 5, .k_bound = 6,
        .A_address = RAM + A, .A_stride0 = 6, .A_stride1 = 1,
        .B_address = RAM + B, .B_stride0 = 1, .B_stride1 = 6,
        .C_address = RAM + C, .C_stride0 = 20, .C_stride1 = 4,
    };

    printf("start %d\n", ropewalk_dut_start(base, &job));
    printf("second_start %d\n", ropewalk_dut_start(base, &job));
    unsigned long counted = board_wait_for_irq(base);
    printf("finish %d\n", ropewalk_dut_finish(base));
    printf("finish_twice %d\n", ropewalk_dut_finish(base));
    printf("irq_after %d\n", board_irq(base));
    printf("cycles %lu %lu\n", counted, (unsigned long)ropewalk_dut_cycles(base));
    printf("counters %u %u %u %u\n", ropewalk_dut_read_beats(base), ropewalk_dut_write_beats(base),
           ropewalk_dut_read_stalls(base), ropewalk_dut_write_stalls(base));
    board_print_counts(base);
    show("product", c);

    struct ropewalk_dut_job bad = job;
    bad.i_bound = 0;
    printf("no_rows %d\n", ropewalk_dut_run(base, &bad));
    bad = job;
    bad.A_address += UINT64_C(1) << 32;
    printf("past_32_bits %d\n", ropewalk_dut_run(base, &bad));
    bad.A_address = UINT32_MAX - 40;
    printf("wraps %d\n", ropewalk_dut_run(base, &bad));
    bad.A_address = UNMAPPED;
    printf("unmapped %d\n", ropewalk_dut_run(base, &bad));
    printf("unmapped_twice %d\n", ropewalk_dut_finish(base));

    ropewalk_dut_start(base, &job);
    printf("too_soon %d\n", ropewalk_dut_wait(base, 2));
    printf("in_time %d\n", ropewalk_dut_wait(base, 1000));
    show("waited", c);

    board_set_latency(base, 1000000);
    ropewalk_dut_start(base, &job);
    printf("silent_memory %d\n", ropewalk_dut_wait(base, 200));
    printf("waits_for_data %d\n", ropewalk_dut_waiting(base) == ROPEWALK_dut_BIT_waiting_r);
    board_reset(base);
    printf("cut_off %d\n", ropewalk_dut_finish(base));

    ropewalk_dut_enable_irq(base, 0);
    printf("polled %d\n", ropewalk_dut_run(base, &job));
    show("again", c);
    printf("other_device %d\n", ropewalk_dut_run(other_device, &job));
}
