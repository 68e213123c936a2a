/* All that the unwinder's core knows of the processor. Registers have their DWARF numbers. */
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A call either pushes JBI_PUSHED_BYTES, or leaves its return address in the register that is in
 * the set JBI_LINK. Tables have that address in JBI_RETURN_COLUMN. */
#if defined(__x86_64__)
enum { JBI_FP = 6, JBI_SP = 7, JBI_PC = 16, JBI_REGISTER_COUNT = 17 };
enum { JBI_MACHINE = EM_X86_64, JBI_CODE_ALIGNMENT = 1, JBI_SIGNAL_RETURN_BYTES = 9 };
enum { JBI_PUSHED_BYTES = 8, JBI_RETURN_COLUMN = JBI_PC, JBI_MAY_SIGN_RETURNS = false };
enum { JBI_FIRST_KEPT_VECTOR = 0, JBI_KEPT_VECTORS = 0 };
#define JBI_ARCH_NAME "x86_64"
#define JBI_LINK UINT64_C(0)
/* rbx, rbp and r12 to r15. */
#define JBI_CALLEE_SAVED UINT64_C(0xf048)

static inline uint64_t jbi_arch_strip(uint64_t return_address)
{
    return return_address;
}

#elif defined(__aarch64__) && defined(__AARCH64EL__) && defined(__LP64__)
enum { JBI_FP = 29, JBI_LR = 30, JBI_SP = 31, JBI_PC = 32, JBI_REGISTER_COUNT = 33 };
enum { JBI_MACHINE = EM_AARCH64, JBI_CODE_ALIGNMENT = 4, JBI_SIGNAL_RETURN_BYTES = 8 };
enum { JBI_PUSHED_BYTES = 0, JBI_RETURN_COLUMN = JBI_LR, JBI_MAY_SIGN_RETURNS = true };
enum { JBI_FIRST_KEPT_VECTOR = 72, JBI_KEPT_VECTORS = 8 }; /* d8 to d15 */
#define JBI_ARCH_NAME "aarch64"
#define JBI_LINK JBI_BIT(JBI_LR)
/* x19 to x29. */
#define JBI_CALLEE_SAVED UINT64_C(0x3ff80000)

/* Takes off the signature of pointer authentication. The processor knows how wide addresses are;
 * to one that cannot sign, xpaclri is a no-op. */
static inline uint64_t jbi_arch_strip(uint64_t return_address)
{
    __asm__("mov x30, %0; hint #7; mov %0, x30" : "+r"(return_address) : : "x30");
    return return_address;
}

#else
#error "jitbeacon supports x86-64 and little-endian AArch64 only"
#endif

/* What a function has to get back before it returns. */
#define JBI_KEPT_REGISTERS (JBI_CALLEE_SAVED | JBI_LINK)

#define JBI_BIT(register_number) (UINT64_C(1) << (register_number))
#define JBI_ALL_REGISTERS (JBI_BIT(JBI_REGISTER_COUNT) - 1)

struct jbi_registers {
    uint64_t value[JBI_REGISTER_COUNT];
    uint64_t known; /* A bit for each. */
};

/* Where a register is in an mcontext_t. */
size_t jbi_arch_context_offset(unsigned number);

/* Where that is when a signal handler has returned, from the stack pointer. */
extern const size_t jbi_arch_context_place;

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
