#include "counters.h"

#include <inttypes.h>
#include <stdio.h>

void counters_add(struct counters *sum, const struct counters *more)
{
    for (size_t i = 0; i < sizeof *sum / sizeof(uint64_t); i++)
        ((uint64_t *)sum)[i] += ((const uint64_t *)more)[i];
}

static void print(const char *name, uint64_t count, const char *after)
{
    printf("\"%s\": %" PRIu64 "%s", name, count, after);
}

void counters_print(const struct counters *counters)
{
    printf("{\"calls\": {");
    print("interpreted", counters->calls[JB_INTERPRETED], ", ");
    print("specialized", counters->calls[JB_SPECIALIZED], ", ");
    print("compiled", counters->calls[JB_COMPILED], ", ");
    print("inlined", counters->calls[JB_INLINED], "}, \"types\": {");
    for (unsigned i = 0; i < program.type_count; i++) {
        const struct type_counters *type = &counters->types[i];
        printf("%s\"%s\": {", i ? ", " : "", program.types[i].name);
        print("objects", type->objects, ", ");
        print("bytes", type->bytes, ", ");
        print("avoided", type->avoided, ", ");
        print("freed_fresh", type->freed[JB_AGE_FRESH], ", ");
        print("freed_survivor", type->freed[JB_AGE_SURVIVOR], ", ");
        print("freed_old", type->freed[JB_AGE_OLD], "}");
    }
    printf("}, \"gc\": {");
    print("minor", counters->minor_runs, ", ");
    print("major", counters->major_runs, ", ");
    print("kept_bytes", counters->kept_bytes, ", ");
    print("promoted_bytes", counters->promoted_bytes, ", ");
    print("freed_bytes", counters->freed_bytes, "}, ");
    print("osr", counters->replacements, ", ");
    print("deoptimizations", counters->deoptimizations, ", ");
    print("gc_ns", counters->gc_ns, ", ");
    print("total_ns", counters->total_ns, "}\n");
}
