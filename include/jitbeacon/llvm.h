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

#ifdef __cplusplus
}

#include <memory>

namespace llvm
{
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
} // namespace jitbeacon
#endif

#endif
