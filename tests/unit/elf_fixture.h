/* For the tests of native symbols: the fixtures, binutils as the reference, and scratch files. */
#pragma once

#include "base/vec.h"
#include "formats/elf_file.h"
#include "unit.h"

#include <stdio.h>

#define FIXTURE(name) TESTS_BINARY_DIR "/fixtures/" name

struct elf_file *open_elf(const char *path);

/* "" if the address has no name. */
const char *name_at(struct elf_file *file, uint64_t address);

/* The output of a shell command, which must succeed by the time it is closed. */
PRINTF_LIKE(1) FILE *tool_open(const char *format, ...);
void tool_close(FILE *output);
DEFINE_AUTO(FILE *, tool_close)

/* Where nm says the symbol is. */
uint64_t address_of(const char *path, const char *symbol);

/* A new directory, and its removal with all that it holds. */
char *scratch_new(void);
void scratch_free(char *directory);
DEFINE_AUTO(char *, scratch_free)

/* Copies `from` to directory/name, making directories on the way. The caller frees the path. */
char *scratch_copy(const char *directory, const char *name, const char *from);
