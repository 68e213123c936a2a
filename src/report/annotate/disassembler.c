#include "report/annotate/disassembler.h"

#include <elf.h>

#ifdef __aarch64__
#define THIS_MACHINE EM_AARCH64
#else
#define THIS_MACHINE EM_X86_64
#endif

struct error *disassembler_open(uint16_t machine, enum syntax syntax, struct disassembler **result)
{
    switch (machine ? machine : THIS_MACHINE) {
    case EM_X86_64:
        *result = disassembler_for_x86_64(syntax);
        return NULL;
    case EM_AARCH64:
        return disassembler_for_aarch64(result);
    default:
        return error_suggest(
            error_new("cannot disassemble code for ELF machine %u, only x86-64 and AArch64",
                      machine),
            "--raw writes the bytes, for another disassembler");
    }
}
