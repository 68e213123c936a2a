/* Adds the call profiler's enters and leaves to IR. They are ordinary instructions on a token, so
 * they stay right through inlining. Ids and addresses are constants, so nothing needs linking. */
#define JB_NO_INLINE
#include <jitbeacon/llvm.h>

#include <llvm/ExecutionEngine/Orc/ExecutionUtils.h>
#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/Path.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Local.h>

#include <cerrno>

using namespace llvm;

namespace
{

const char cleanup_personality[] = "__gcc_personality_v0";

bool can_be_instrumented(const Function &function)
{
    /* A coroutine would hold its token while it is suspended. */
    return !function.isDeclaration() && !function.hasFnAttribute(JB_LLVM_SKIP) &&
           !function.hasFnAttribute(Attribute::Naked) && !function.isPresplitCoroutine();
}

int64_t function_id(const Function &function)
{
    StringRef name = GlobalValue::dropLLVMManglingEscape(function.getName());
    const DISubprogram *source = function.getSubprogram();
    SmallString<128> file;
    if (source) {
        if (name.empty())
            name = source->getName();
        if (!source->getFilename().empty() && sys::path::is_relative(source->getFilename()))
            file = source->getDirectory();
        sys::path::append(file, source->getFilename());
    }
    return jb_function(name.empty() ? "(anonymous)" : name.str().c_str(),
                       file.empty() ? nullptr : file.c_str(), source ? source->getLine() : 0);
}

/* What was promised of a function, or of a call to it, that the counting makes untrue. */
template <class Holder> void drop_promises(Holder &holder)
{
    static const Attribute::AttrKind promises[] = {
#if LLVM_VERSION_MAJOR < 16
        Attribute::ReadNone,
        Attribute::ReadOnly,
        Attribute::WriteOnly,
        Attribute::ArgMemOnly,
        Attribute::InaccessibleMemOnly,
        Attribute::InaccessibleMemOrArgMemOnly,
#else
        Attribute::Memory,
#endif
        Attribute::Speculatable,
    };
    for (Attribute::AttrKind promise : promises)
        holder.removeFnAttr(promise);
}

/* In these conventions a program may count on a tail call to take no stack. */
bool guarantees_tail_calls(CallingConv::ID convention)
{
    return convention == CallingConv::Tail || convention == CallingConv::SwiftTail ||
           convention == CallingConv::Fast || convention == CallingConv::GHC ||
           convention == CallingConv::HiPE;
}

/* The instruction before which the function must be left, if `block` ends it. */
Instruction *exit_of(BasicBlock &block)
{
    Instruction *last = block.getTerminator();
    if (CallInst *call = block.getTerminatingMustTailCall())
        return call;
    if (CallInst *call = block.getTerminatingDeoptimizeCall())
        return call;
    auto *call = dyn_cast_or_null<CallInst>(last->getPrevNonDebugInstruction());
    auto *ret = dyn_cast<ReturnInst>(last);
    if (ret && call && call->isTailCall() && guarantees_tail_calls(call->getCallingConv()) &&
        call->getCallingConv() == block.getParent()->getCallingConv() &&
        (!ret->getReturnValue() || ret->getReturnValue() == call))
        return call;
    return ret || isa<ResumeInst>(last) ? last : nullptr;
}

bool catches_all(const LandingPadInst &pad)
{
    for (unsigned i = 0; i < pad.getNumClauses(); i++)
        if (pad.isCatch(i) && pad.getClause(i)->isNullValue())
            return true;
    return false;
}

class Instrumenter
{
  public:
    /* `shared` is the personality for the module's functions that have none, or becomes it. */
    Instrumenter(Function &target, Constant *&shared)
        : function(target), personality(shared), builder(target.getContext())
    {
    }

    void run(int64_t id)
    {
        for (BasicBlock &block : function)
            survey(block);
        enter(id);
        for (LandingPadInst *pad : pads)
            catch_at(pad);
        for (CallInst *call : setjmps)
            call_if_traced(jb_catch, call->getNextNode());
        if (!throwers.empty())
            add_cleanup();
        for (Instruction *exit : exits)
            call_if_traced(jb_leave, exit);
        drop_promises(function);
        for (User *user : function.users())
            if (auto *call = dyn_cast<CallBase>(user))
                drop_promises(*call);
        function.addFnAttr(JB_LLVM_SKIP);
    }

  private:
    void survey(BasicBlock &block)
    {
        Instruction *exit = exit_of(block);
        if (exit)
            exits.push_back(exit);
        if (block.isLandingPad())
            pads.push_back(block.getLandingPadInst());
        for (Instruction &instruction : block) {
            auto *call = dyn_cast<CallInst>(&instruction);
            if (!call || call == exit || call->isInlineAsm() ||
                call->getIntrinsicID() != Intrinsic::not_intrinsic)
                continue;
            if (call->canReturnTwice())
                setjmps.push_back(call);
            else if (!call->doesNotThrow() && !function.doesNotThrow())
                throwers.push_back(call);
        }
    }

    void move_to(Instruction *before)
    {
        builder.SetInsertPoint(before);
        DISubprogram *source = function.getSubprogram();
        if (source && !before->getDebugLoc())
            builder.SetCurrentDebugLocation(
                DILocation::get(function.getContext(), source->getScopeLine(), 0, source));
    }

    Value *constant_address(const void *address, Type *type)
    {
        return builder.CreateIntToPtr(builder.getInt64(reinterpret_cast<uintptr_t>(address)),
                                      PointerType::getUnqual(type));
    }

    /* Goes on in a new block before the current instruction, out of the way of untraced runs. */
    void begin_unless_zero(Value *value)
    {
        MDNode *rarely = MDBuilder(function.getContext()).createBranchWeights(1, 2000);
        move_to(SplitBlockAndInsertIfThen(builder.CreateIsNotNull(value),
                                          &*builder.GetInsertPoint(), false, rarely));
    }

    CallInst *call_library(const void *address, FunctionType *type, ArrayRef<Value *> arguments)
    {
        CallInst *call = builder.CreateCall(type, constant_address(address, type), arguments);
        call->setDoesNotThrow();
        return call;
    }

    void enter(int64_t id)
    {
        /* An alloca that left the entry block would no longer have a fixed place in the frame. */
        BasicBlock &entry = function.getEntryBlock();
        Instruction *first = nullptr;
        for (Instruction &instruction : make_early_inc_range(entry)) {
            auto *local = dyn_cast<AllocaInst>(&instruction);
            if (!local || !local->isStaticAlloca())
                first = first ? first : &instruction;
            else if (first)
                local->moveBefore(first);
        }
        move_to(first);
        Type *word = builder.getInt32Ty(), *wide = builder.getInt64Ty();
        LoadInst *mode =
            builder.CreateAlignedLoad(word, constant_address(jb_calls_switch, word), Align(4));
        mode->setAtomic(AtomicOrdering::Monotonic);
        begin_unless_zero(mode);
        CallInst *entered = call_library(reinterpret_cast<const void *>(jb_enter_as),
                                         FunctionType::get(wide, {wide, word}, false),
                                         {builder.getInt64(id), builder.getInt32(JB_COMPILED)});
        move_to(first);
        token = builder.CreatePHI(wide, 2, "jb.token");
        token->addIncoming(builder.getInt64(0), &entry);
        token->addIncoming(entered, entered->getParent());
    }

    void call_if_traced(void (*callee)(jb_token), Instruction *before)
    {
        move_to(before);
        begin_unless_zero(token);
        call_library(reinterpret_cast<const void *>(callee),
                     FunctionType::get(builder.getVoidTy(), {token->getType()}, false), {token});
    }

    void resume_in(BasicBlock *block, LandingPadInst *pad)
    {
        exits.push_back(ResumeInst::Create(pad, block));
    }

    /* An exception that the pad does not want must now stop there too, and go straight on. */
    void catch_at(LandingPadInst *pad)
    {
        Instruction *handler = pad->getNextNode();
        auto *pair = dyn_cast<StructType>(pad->getType());
        if (!pad->isCleanup() && !catches_all(*pad) && !function.doesNotThrow() && pair &&
            pair->getNumElements() == 2) {
            pad->setCleanup(true);
            move_to(handler);
            Value *is_unwanted = builder.CreateIsNull(builder.CreateExtractValue(pad, 1));
            Instruction *end = SplitBlockAndInsertIfThen(is_unwanted, handler, true);
            BasicBlock *unwanted = end->getParent();
            end->eraseFromParent();
            resume_in(unwanted, pad);
        }
        call_if_traced(jb_catch, handler);
    }

    /* The catcher may not be instrumented, so each function leaves as it is unwound. */
    void add_cleanup()
    {
        if (!personality)
            personality = cast<Constant>(
                function.getParent()
                    ->getOrInsertFunction(cleanup_personality,
                                          FunctionType::get(builder.getInt32Ty(), true))
                    .getCallee());
        if (!function.hasPersonalityFn())
            function.setPersonalityFn(personality);
        Type *type = pads.empty() ? StructType::get(PointerType::getUnqual(builder.getInt8Ty()),
                                                    builder.getInt32Ty())
                                  : pads[0]->getType();
        BasicBlock *cleanup = BasicBlock::Create(function.getContext(), "jb.unwind", &function);
        LandingPadInst *pad = LandingPadInst::Create(type, 0, "", cleanup);
        pad->setCleanup(true);
        resume_in(cleanup, pad);
        /* From the last, so that each split moves few instructions. */
        for (CallInst *call : reverse(throwers))
            changeToInvokeAndSplitBasicBlock(call, cleanup);
    }

    Function &function;
    Constant *&personality;
    IRBuilder<> builder;
    PHINode *token = nullptr;
    SmallVector<Instruction *> exits;
    SmallVector<LandingPadInst *> pads;
    SmallVector<CallInst *> throwers, setjmps;
};

/* The layer has no accessor for its transform. See FactoryAccess in shim.cpp. */
using Transform = orc::IRTransformLayer::TransformFunction;
Transform &transform_of(orc::IRTransformLayer &layer);
template <Transform orc::IRTransformLayer::*member> struct TransformAccess {
    friend Transform &transform_of(orc::IRTransformLayer &layer)
    {
        return layer.*member;
    }
};
template struct TransformAccess<&orc::IRTransformLayer::Transform>;

/* A JIT that knows nothing of exceptions may not look in the process for what cleanups need. */
void supply_unwinder(orc::LLJIT &jit)
{
    auto generator = orc::DynamicLibrarySearchGenerator::Load(
        "libgcc_s.so.1", 0, [](const orc::SymbolStringPtr &name) {
            return *name == cleanup_personality || *name == "_Unwind_Resume";
        });
    if (generator)
        jit.getMainJITDylib().addGenerator(std::move(*generator));
    else
        consumeError(generator.takeError());
}

} // namespace

int jitbeacon::instrument(Module &module)
{
    /* Functions with different personalities cannot be inlined in each other. */
    Constant *personality = nullptr;
    for (const Function &function : module)
        if (!personality && function.hasPersonalityFn())
            personality = function.getPersonalityFn();
    int rc = 0;
    for (Function &function : module) {
        int64_t id = can_be_instrumented(function) ? function_id(function) : 0;
        if (id > 0)
            Instrumenter(function, personality).run(id);
        else if (rc == 0)
            rc = static_cast<int>(id);
    }
    return rc;
}

int jitbeacon::instrument_all(orc::LLJIT &jit)
{
    supply_unwinder(jit);
    Transform &transform = transform_of(jit.getIRTransformLayer());
    transform = [own = std::move(transform)](orc::ThreadSafeModule module,
                                             orc::MaterializationResponsibility &job) mutable {
        module.withModuleDo(instrument);
        return own(std::move(module), job);
    };
    return 0;
}

int jb_llvm_instrument(LLVMModuleRef module)
{
    return module ? jitbeacon::instrument(*unwrap(module)) : -EINVAL;
}

int jb_llvm_instrument_all(LLVMOrcOpaqueLLJIT *jit)
{
    return jit ? jitbeacon::instrument_all(*reinterpret_cast<orc::LLJIT *>(jit)) : -EINVAL;
}
