/* Writing the entries of an .eh_frame. */
#pragma once

#include "lib/buffer.h"
#include "lib/unwind/cfi.h"
#include "lib/unwind/cfi_codes.h"

/* The encoding of code addresses in a description. */
enum { JBI_STORED_ENCODING = PE_TEXTREL | PE_ULEB128 };

struct jbi_eh_writer {
    struct jbi_buffer *buffer;
    uint8_t encoding;               /* JBI_STORED_ENCODING, PE_ABSPTR, or PE_PCREL | PE_SDATA4. */
    uint64_t code_start, code_size; /* For the first. */
    uint64_t buffer_address;        /* For the last: where the buffer's first byte will be. */
    size_t cie_at, cie_size, fde_at;
};

/* Writes all of an FDE but its instructions, which the caller appends. A CIE comes first, unless
 * the last one will do. */
void jbi_eh_begin_fde(struct jbi_eh_writer *writer, const struct jbi_fde *fde);

void jbi_eh_end_fde(struct jbi_eh_writer *writer);

/* Appends the terminator, if there is any entry. */
void jbi_eh_end_table(struct jbi_eh_writer *writer);

/* Appends the shortest instruction that moves the location on. */
void jbi_eh_put_advance(struct jbi_buffer *buffer, uint32_t distance);
