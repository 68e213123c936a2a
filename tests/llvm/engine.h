/* LLVM's three ways to link, behind one interface. What is not expected to fail ends the program.
 */
#pragma once

#include <llvm-c/ExecutionEngine.h>
#include <llvm-c/LLJIT.h>
#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

enum linker { MCJIT, RTDYLD, JITLINK };

struct engine {
    LLVMOrcLLJITRef orc;
    LLVMExecutionEngineRef mcjit;
    LLVMContextRef mcjit_context;
};

enum linker linker_named(const char *name);
void must(LLVMErrorRef error);

/* Without the adapter. */
LLVMOrcLLJITRef lljit_new(enum linker linker, unsigned compile_threads);
struct engine engine_orc(enum linker linker, unsigned compile_threads);

/* With it. `memory` is MCJIT's own memory manager, or NULL. */
struct engine engine_mcjit(LLVMMCJITMemoryManagerRef memory);
struct engine engine_new(enum linker linker, unsigned compile_threads);
void engine_free(struct engine *engine);

/* Returns the module's tracker, which the caller releases or removes; NULL for MCJIT. */
LLVMOrcResourceTrackerRef engine_add(struct engine *engine, const char *ir);
void engine_remove(LLVMOrcResourceTrackerRef tracker);

/* Returns NULL if the link fails. */
void *engine_find(struct engine *engine, const char *name);

#ifdef __cplusplus
}
#endif
