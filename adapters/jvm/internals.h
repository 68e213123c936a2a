/* What JVMTI does not tell, read from HotSpot's own structures. On another JVM, or a HotSpot whose
 * structures we do not recognise, nothing is known. */
#pragma once

#include <jni.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Whether compiled code says where each of its instructions comes from, and not only its calls and
 * safepoints (DebugNonSafepoints). */
struct debug_info {
    bool is_full_before_agent, is_full_with_agent;
};

/* Call it once, before any event. */
struct debug_info internals_init(JavaVM *vm);

/* HotSpot's object for one compiled body. Its memory may be reused, but stays mapped. */
struct nmethod {
    uint64_t address;
    int32_t compile_id; /* As in -XX:+PrintCompilation. 0 if it is not known. */
};

enum nmethod_state { NMETHOD_IN_USE, NMETHOD_NOT_ENTRANT, NMETHOD_UNKNOWN };

enum nmethod_state internals_state_of(struct nmethod nmethod);

enum { LEVEL_OPTIMIZED = 4 };

struct compilation {
    struct nmethod nmethod;
    int level;            /* 0: a native method's wrapper; 1 to 3: C1; 4: C2 or Graal. */
    int osr_bytecode;     /* Where on-stack replacement enters it, or -1. */
    size_t code_size;     /* With the stubs that follow the method's body. */
    uint32_t frame_bytes; /* With the return address. */
    size_t frame_offset;  /* From where in the code the frame is whole. */
};

/* Only during the load event of `code`, which keeps it from being freed. */
bool internals_find_compilation(const void *code, struct compilation *compilation);

/* A piece of the interpreter: one bytecode, or a kind of entry or exit. */
struct codelet {
    uint64_t start, end;
    const char *description;
};

/* Start with a zeroed one, once the interpreter has been generated. */
bool internals_next_codelet(struct codelet *codelet);
