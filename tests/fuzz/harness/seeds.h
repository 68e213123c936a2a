/* What seeds are made of. The caller frees each list of bytes. */
#pragma once

#include "base/span.h"
#include "harness/target.h"

#include <jitbeacon/jitbeacon.h>

enum { SEED_PID = 100, SEED_CODE = 0x10000, SEED_CODE_BYTES = 32, SEED_LIBRARY = 0x400000 };

/* These return where the bytes start. */
size_t put(byte_list *list, const void *data, size_t size);
#define PUT(list, type, ...) put(list, (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}))

/* Adds zeros up to a multiple, and returns the new size. */
size_t pad(byte_list *list, size_t alignment);

void add_seed(struct seeds *seeds, byte_list bytes);
void add_text_seed(struct seeds *seeds, const char *text);

/* A file of tests/data, decompressed; and one that tests/fixtures has built. */
byte_list data_file(const char *name);
byte_list fixture_file(const char *name);

/* Adds the start of each file of tests/data whose name has the suffix before ".zst". */
void add_data_seeds(struct seeds *seeds, const char *suffix, size_t max_size);

/* A function with a frame, a loop and a call. */
extern const uint8_t seed_code[SEED_CODE_BYTES];

/* Of that code, with every kind of detail. Returns its size. */
size_t put_description(byte_list *list);

/* An ELF header whose note leads to a registry of that code, all for the address `base`. */
byte_list module_with_registry(uint64_t base);
