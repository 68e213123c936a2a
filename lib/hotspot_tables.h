/* The tables in which HotSpot describes its own structures to debuggers (gHotSpotVMStructs and
 * gHotSpotVMTypes). The JVM's adapter reads them from within, and the command from outside. They
 * are no part of libjitbeacon. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

struct hotspot {
    bool (*read)(const struct hotspot *vm, uint64_t address, void *bytes, size_t size);
    uint64_t (*find_symbol)(const struct hotspot *vm, const char *name); /* 0 if there is none. */
};

/* An unsigned integer of up to 8 bytes, or 0 if it cannot be read. */
static inline uint64_t hotspot_read(const struct hotspot *vm, uint64_t address, size_t size)
{
    uint64_t value = 0;
    return address && vm->read(vm, address, &value, size) ? value : 0;
}

static inline uint64_t hotspot_word(const struct hotspot *vm, uint64_t address)
{
    return hotspot_read(vm, address, sizeof(uint64_t));
}

static inline bool hotspot_text_is(const struct hotspot *vm, uint64_t address, const char *text)
{
    char found[64];
    size_t size = strlen(text) + 1;
    return address && size <= sizeof found && vm->read(vm, address, found, size) &&
           memcmp(found, text, size) == 0;
}

static inline uint64_t hotspot_export(const struct hotspot *vm, const char *table, const char *part)
{
    char name[64];
    snprintf(name, sizeof name, "gHotSpotVM%s%s", table, part);
    return hotspot_word(vm, vm->find_symbol(vm, name));
}

enum { HOTSPOT_MAX_ROWS = 1 << 14 };

/* A column of the row for `type` in the table "Type", or for its `field` in "Struct"; else -1. */
static inline int64_t hotspot_look_up(const struct hotspot *vm, const char *table, const char *type,
                                      const char *field, const char *column)
{
    uint64_t row = hotspot_export(vm, table, "s");
    uint64_t stride = hotspot_export(vm, table, "EntryArrayStride");
    uint64_t type_at = hotspot_export(vm, table, "EntryTypeNameOffset");
    uint64_t field_at = field ? hotspot_export(vm, table, "EntryFieldNameOffset") : 0;
    for (int i = 0; row && i < HOTSPOT_MAX_ROWS; i++, row += stride) {
        uint64_t type_name = hotspot_word(vm, row + type_at);
        if (!type_name)
            break;
        if (hotspot_text_is(vm, type_name, type) &&
            (!field || hotspot_text_is(vm, hotspot_word(vm, row + field_at), field)))
            return (int64_t)hotspot_word(vm, row + hotspot_export(vm, table, column));
    }
    return -1;
}

/* These two give -1 for what this version lacks. */

static inline int64_t hotspot_offset(const struct hotspot *vm, const char *type, const char *field)
{
    return hotspot_look_up(vm, "Struct", type, field, "EntryOffsetOffset");
}

static inline int64_t hotspot_size(const struct hotspot *vm, const char *type)
{
    return hotspot_look_up(vm, "Type", type, NULL, "EntrySizeOffset");
}

/* The address of a static field, or 0. */
static inline uint64_t hotspot_static(const struct hotspot *vm, const char *type, const char *field)
{
    int64_t address = hotspot_look_up(vm, "Struct", type, field, "EntryAddressOffset");
    return address < 0 ? 0 : (uint64_t)address;
}

struct hotspot_flag {
    bool exists, is_on, is_default;
};

/* A -XX:+ or -XX:- flag as it stands, wherever it was given. */
static inline struct hotspot_flag hotspot_flag(const struct hotspot *vm, const char *name)
{
    enum { ORIGIN_BITS = 15 };
    const char *type = hotspot_size(vm, "JVMFlag") > 0 ? "JVMFlag" : "Flag";
    int64_t size = hotspot_size(vm, type), name_at = hotspot_offset(vm, type, "_name");
    int64_t value_at = hotspot_offset(vm, type, "_addr");
    int64_t bits_at = hotspot_offset(vm, type, "_flags");
    uint64_t row = hotspot_word(vm, hotspot_static(vm, type, "flags"));
    uint64_t count = hotspot_word(vm, hotspot_static(vm, type, "numFlags"));
    if (!row || size <= 0 || name_at < 0 || value_at < 0 || bits_at < 0 || count > HOTSPOT_MAX_ROWS)
        count = 0;
    for (; count; count--, row += (uint64_t)size)
        if (hotspot_text_is(vm, hotspot_word(vm, row + (uint64_t)name_at), name))
            return (struct hotspot_flag){
                .exists = true,
                .is_on = hotspot_read(vm, hotspot_word(vm, row + (uint64_t)value_at), 1),
                .is_default = !(hotspot_read(vm, row + (uint64_t)bits_at, 1) & ORIGIN_BITS)};
    return (struct hotspot_flag){0};
}
