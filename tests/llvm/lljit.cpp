/* What LLVM's C interface cannot choose: JITLink, and compile threads. */
#include "engine.h"

#include <llvm/ExecutionEngine/JITLink/EHFrameSupport.h>
#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>

#include <llvm-c/OrcEE.h>

using namespace llvm;

static std::unique_ptr<orc::ObjectLayer> make_layer(orc::ExecutionSession &session, linker linker)
{
    if (linker == RTDYLD)
        return std::unique_ptr<orc::ObjectLayer>(reinterpret_cast<orc::ObjectLayer *>(
            LLVMOrcCreateRTDyldObjectLinkingLayerWithSectionMemoryManager(
                reinterpret_cast<LLVMOrcExecutionSessionRef>(&session))));
    auto layer = std::make_unique<orc::ObjectLinkingLayer>(session);
    layer->addPlugin(std::make_unique<orc::EHFrameRegistrationPlugin>(
        session, std::make_unique<jitlink::InProcessEHFrameRegistrar>()));
    return layer;
}

LLVMOrcLLJITRef lljit_new(linker linker, unsigned compile_threads)
{
    ExitOnError check;
    auto machine = check(orc::JITTargetMachineBuilder::detectHost());
    if (linker == JITLINK)
        machine.setRelocationModel(Reloc::PIC_).setCodeModel(CodeModel::Small);
    orc::LLJITBuilder builder;
    builder.setJITTargetMachineBuilder(machine).setNumCompileThreads(compile_threads);
    builder.setObjectLinkingLayerCreator(
        [linker](orc::ExecutionSession &session, auto &) { return make_layer(session, linker); });
    return reinterpret_cast<LLVMOrcLLJITRef>(check(builder.create()).release());
}
