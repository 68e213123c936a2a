/* libjitbeacon's journal, read as a file of its own. code_stream.h follows one that grows. */
#pragma once

#include "formats/source.h"
#include "lib/journal_format.h"

extern const struct source_format journal_format;

/* False unless the bytes start with the header of a version that we read. */
bool journal_read_header(const void *data, size_t size, struct jbi_journal_header *header);
