/* perf's jitdump: a header, and then records that are not aligned. */
#pragma once

#include <stdint.h>

enum jitdump_id {
    JITDUMP_LOAD,
    JITDUMP_MOVE,
    JITDUMP_DEBUG_INFO,
    JITDUMP_CLOSE,
    JITDUMP_UNWINDING_INFO,
    JITDUMP_HEADER = 0x4A695444, /* The file's magic. A second writer may repeat the header. */
};

struct jitdump_file_header {
    uint32_t magic, version, size, machine, pad, pid;
    uint64_t time_ns, flags;
};

struct jitdump_prefix {
    uint32_t id, size;
    uint64_t time_ns;
};

/* The name and the code follow. */
struct jitdump_load {
    struct jitdump_prefix prefix;
    uint32_t pid, tid;
    uint64_t vma, address, size, index;
};

struct jitdump_move {
    struct jitdump_prefix prefix;
    uint32_t pid, tid;
    uint64_t vma, old_address, address, size, index;
};

/* The entries follow, each with its file's name after it. */
struct jitdump_debug_info {
    struct jitdump_prefix prefix;
    uint64_t address, count;
};

struct jitdump_debug_entry {
    uint64_t address;
    uint32_t line, discriminator;
};

/* .eh_frame and .eh_frame_hdr follow. */
struct jitdump_unwinding_info {
    struct jitdump_prefix prefix;
    uint64_t size, eh_frame_hdr_size, mapped_size;
};

enum {
    JITDUMP_PREFIX_SIZE = sizeof(struct jitdump_prefix),
    JITDUMP_HEADER_SIZE = sizeof(struct jitdump_file_header),
    JITDUMP_LOAD_SIZE = sizeof(struct jitdump_load),
    JITDUMP_MOVE_SIZE = sizeof(struct jitdump_move),
    JITDUMP_DEBUG_INFO_SIZE = sizeof(struct jitdump_debug_info),
    JITDUMP_UNWINDING_INFO_SIZE = sizeof(struct jitdump_unwinding_info),
};
