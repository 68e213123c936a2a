/* One call, and all that an LLVM-based JIT links is announced to libjitbeacon before it first runs,
 * and withdrawn before it is freed. Link with -ljitbeacon-llvm-N, where N is LLVM's major version.
 *
 * Threads:   make the call before the JIT is given code. It may then compile on any threads.
 * Ownership: the adapter belongs to the JIT, and ends with it. */
#ifndef JITBEACON_LLVM_H
#define JITBEACON_LLVM_H

#include <jitbeacon/jitbeacon.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What LLVM's C handles point to, so that this header needs none of LLVM's. */
struct LLVMOrcOpaqueLLJIT;
struct LLVMOrcOpaqueObjectLayer;
struct LLVMOpaqueMCJITMemoryManager;
struct LLVMOpaqueModule;

/* ORC, whether it links with RuntimeDyld or with JITLink.
 * Returns: 0, -EINVAL for NULL, or -ENOTSUP if the layer is neither an RTDyldObjectLinkingLayer nor
 *          an ObjectLinkingLayer of the LLVM that the adapter was built for. */
JB_API int jb_llvm_attach(struct LLVMOrcOpaqueLLJIT *jit);
JB_API int jb_llvm_attach_layer(struct LLVMOrcOpaqueObjectLayer *layer);

/* MCJIT, which tells only its memory manager when code is complete:
 *     options.MCJMM = jb_llvm_mcjit_memory(options.MCJMM);
 * Returns:   a memory manager that leaves the work to `own`, or to LLVM's default if that is NULL.
 * Ownership: the result takes `own`, and the engine takes the result. */
JB_API struct LLVMOpaqueMCJITMemoryManager *
jb_llvm_mcjit_memory(struct LLVMOpaqueMCJITMemoryManager *own);

/* Makes each function that the module defines enter and leave the call profiler. The module then
 * holds addresses of this process. A function that has JB_LLVM_SKIP as a string attribute is left
 * alone, and each that is instrumented gets it.
 * Returns: 0, -EINVAL for NULL, or jb_function's first failure; the other functions are done. */
JB_API int jb_llvm_instrument(struct LLVMOpaqueModule *module);
#define JB_LLVM_SKIP "jitbeacon-skip"

/* The same for each module that the JIT compiles, ahead of the transform that its IRTransformLayer
 * has now. Setting a transform afterwards undoes this.
 * Returns: 0, or -EINVAL for NULL. */
JB_API int jb_llvm_instrument_all(struct LLVMOrcOpaqueLLJIT *jit);

#ifdef __cplusplus
}

#include <memory>

namespace llvm
{
class Module;
class RTDyldMemoryManager;
namespace orc
{
class LLJIT;
class ObjectLayer;
} // namespace orc
} // namespace llvm

/* The same, for LLVM's C++ classes. */
namespace jitbeacon
{
JB_API int attach(llvm::orc::LLJIT &jit);
JB_API int attach(llvm::orc::ObjectLayer &layer);

/* For EngineBuilder::setMCJITMemoryManager. `own` may be nullptr. */
JB_API std::unique_ptr<llvm::RTDyldMemoryManager>
mcjit_memory(std::unique_ptr<llvm::RTDyldMemoryManager> own);

JB_API int instrument(llvm::Module &module);
JB_API int instrument_all(llvm::orc::LLJIT &jit);
} // namespace jitbeacon
#endif

#endif
