/* All that the unwinder's core knows of the processor. Registers have their DWARF numbers. */
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(__x86_64__)
enum { JBI_FP = 6, JBI_SP = 7, JBI_PC = 16, JBI_REGISTER_COUNT = 17 };
enum { JBI_MACHINE = EM_X86_64 };
/* rbx, rbp and r12 to r15. */
#define JBI_CALLEE_SAVED UINT64_C(0xf048)
#else
#error "jitbeacon does not support this processor yet"
#endif

#define JBI_BIT(register_number) (UINT64_C(1) << (register_number))
#define JBI_ALL_REGISTERS (JBI_BIT(JBI_REGISTER_COUNT) - 1)

struct jbi_registers {
    uint64_t value[JBI_REGISTER_COUNT];
    uint64_t known; /* A bit for each. */
};

/* Each register's index in a signal's context. */
extern const uint8_t jbi_arch_context_places[JBI_REGISTER_COUNT];

/* Enough of the code before a return address for the two questions below. */
enum { JBI_LOOK_BEHIND_BYTES = 32 };

struct jbi_call {
    bool is_call;
    bool may_be_indirect; /* Bytes that are read backwards can spell more than one instruction. */
    uint64_t target;      /* If they spell a direct call. */
};

/* `code` holds the `size` bytes that end at `return_address`. */
struct jbi_call jbi_arch_call_before(const uint8_t *code, size_t size, uint64_t return_address);

/* Whether those bytes are the start of a new thread, just after its clone system call. */
bool jbi_arch_starts_thread(const uint8_t *code, size_t size);
