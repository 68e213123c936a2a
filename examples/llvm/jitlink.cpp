/* Runs the main function of a file of LLVM IR with ORC and JITLink. */
#include <jitbeacon/llvm.h>

#include <llvm/ExecutionEngine/JITLink/EHFrameSupport.h>
#include <llvm/ExecutionEngine/Orc/ExecutionUtils.h>
#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/IRReader/IRReader.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Support/TargetSelect.h>

#include <err.h>
#include <unistd.h>

using namespace llvm;

static std::unique_ptr<orc::ObjectLayer> make_layer(orc::ExecutionSession &session, const Triple &)
{
    auto layer = std::make_unique<orc::ObjectLinkingLayer>(session);
    /* For the program's own exceptions. jitbeacon does not need it. */
    layer->addPlugin(std::make_unique<orc::EHFrameRegistrationPlugin>(
        session, std::make_unique<jitlink::InProcessEHFrameRegistrar>()));
    return layer;
}

static orc::ThreadSafeModule read_module(const char *path)
{
    SMDiagnostic error;
    auto context = std::make_unique<LLVMContext>();
    std::unique_ptr<Module> module = parseIRFile(path, error, *context);
    if (!module)
        errx(1, "%s: %s", path, error.getMessage().str().c_str());
    return {std::move(module), std::move(context)};
}

int main(int argc, char **argv)
{
    if (argc < 2)
        errx(2, "usage: %s FILE.bc [ARGUMENT...]", argv[0]);
    jb_crash_handler_install(STDERR_FILENO);
    InitializeNativeTarget();
    InitializeNativeTargetAsmPrinter();
    ExitOnError check(std::string(argv[0]) + ": ");

    /* Newer LLVMs choose all this by themselves. */
    auto machine = check(orc::JITTargetMachineBuilder::detectHost());
    machine.setRelocationModel(Reloc::PIC_).setCodeModel(CodeModel::Small);
    orc::LLJITBuilder builder;
    builder.setJITTargetMachineBuilder(machine).setObjectLinkingLayerCreator(make_layer);
    auto jit = check(builder.create());

    if (jitbeacon::attach(*jit) < 0) /* The one call. */
        warnx("generated code will have no names");

    jit->getMainJITDylib().addGenerator(
        check(orc::DynamicLibrarySearchGenerator::GetForCurrentProcess(0)));
    check(jit->addIRModule(read_module(argv[1])));
#if LLVM_VERSION_MAJOR < 15
    uint64_t address = check(jit->lookup("main")).getAddress();
#else
    uint64_t address = check(jit->lookup("main")).getValue();
#endif
    return reinterpret_cast<int (*)(int, char **)>(address)(argc - 1, argv + 1);
}
