/* How the kernel hands over this processor's registers. */
#pragma once

#include "formats/perf_data/record.h"
#include "lib/unwind/arch.h"

#include <sys/user.h>

extern const uint64_t arch_perf_register_mask;

/* Of a program with another word size, only the program counter is taken. */
void arch_take_perf_registers(const struct perf_sample *sample, uint64_t mask,
                              struct jbi_registers *registers);

/* The same for registers from ptrace or from a core file. */
void arch_take_user_registers(const struct user_regs_struct *user, struct jbi_registers *registers);

/* Where the kernel's addresses start. */
extern const uint64_t arch_kernel_start;
