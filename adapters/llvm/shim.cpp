/* The part of the LLVM adapter that must be compiled for one LLVM. It learns where each object's
 * sections went, when they are complete, and when they go. libjitbeacon-object does the rest. */
#include "linked_object.h"

#include <jitbeacon/llvm.h>

#include <llvm-c/LLJIT.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/ExecutionEngine/Orc/RTDyldObjectLinkingLayer.h>
#include <llvm/ExecutionEngine/SectionMemoryManager.h>
#include <llvm/Object/ObjectFile.h>

#include <cerrno>
#include <map>
#include <mutex>

using namespace llvm;

namespace
{

struct Unload {
    void operator()(jb_object *object) const
    {
        jb_object_unload(object);
    }
};
using Announced = std::unique_ptr<jb_object, Unload>;

/* An object on its way into memory. LLVM keeps `image` until it is there. */
struct Link {
    StringRef image;
    std::vector<uint64_t> addresses;
    jb_span eh_frame = {}, stubs = {};

    void place(size_t index, uint64_t address)
    {
        addresses.resize(std::max(addresses.size(), index + 1));
        addresses[index] = address;
    }

    Announced announce() const
    {
        jb_linked_object object = {image.data(),     image.size(), addresses.data(),
                                   addresses.size(), eh_frame,     stubs};
        return Announced(jb_object_load(&object));
    }
};

template <class T> T value_or(Expected<T> value, T otherwise)
{
    if (value)
        return std::move(*value);
    consumeError(value.takeError());
    return otherwise;
}

/* ---- RuntimeDyld ----
 * A JITEventListener is called at the wrong time: by MCJIT before relocation, and by ORC when other
 * threads may already be running the code, or removing it. Only a memory manager hears of the
 * moment between. So this one stands in front of the host's. */

#if LLVM_VERSION_MAJOR < 16
using Alignment = uint32_t;
#else
using Alignment = Align;
#endif

template <class Base> class AnnouncingMemory : public Base
{
  public:
    explicit AnnouncingMemory(std::unique_ptr<Base> manager) : own(std::move(manager))
    {
    }

    uint8_t *allocateCodeSection(uintptr_t size, unsigned alignment, unsigned id,
                                 StringRef name) override
    {
        allocated[name].push_back(id);
        return own->allocateCodeSection(size, alignment, id, name);
    }

    uint8_t *allocateDataSection(uintptr_t size, unsigned alignment, unsigned id, StringRef name,
                                 bool is_read_only) override
    {
        if (name == ".eh_frame")
            allocated[name].push_back(id);
        return own->allocateDataSection(size, alignment, id, name, is_read_only);
    }

    using Base::notifyObjectLoaded;
    void notifyObjectLoaded(RuntimeDyld &linker, const object::ObjectFile &object) override
    {
        own->notifyObjectLoaded(linker, object);
        loaded.push_back({&linker, section_ids(linker, object), {object.getData(), {}}});
        read_addresses(loaded.back());
        allocated.clear();
    }

    bool finalizeMemory(std::string *error) override
    {
        bool has_failed = own->finalizeMemory(error);
        if (!has_failed)
            for (const Loaded &object : loaded)
                announced.push_back(object.link.announce());
        loaded.clear();
        return has_failed;
    }

    typename Base::TLSSection allocateTLSSection(uintptr_t size, unsigned alignment, unsigned id,
                                                 StringRef name) override
    {
        return own->allocateTLSSection(size, alignment, id, name);
    }
    void reserveAllocationSpace(uintptr_t code, Alignment code_alignment, uintptr_t constants,
                                Alignment constants_alignment, uintptr_t data,
                                Alignment data_alignment) override
    {
        own->reserveAllocationSpace(code, code_alignment, constants, constants_alignment, data,
                                    data_alignment);
    }
    bool needsToReserveAllocationSpace() override
    {
        return own->needsToReserveAllocationSpace();
    }
    bool allowStubAllocation() const override
    {
        return own->allowStubAllocation();
    }
    void registerEHFrames(uint8_t *local, uint64_t address, size_t size) override
    {
        own->registerEHFrames(local, address, size);
    }
    void deregisterEHFrames() override
    {
        own->deregisterEHFrames();
    }

  protected:
    using SectionIds = std::map<object::SectionRef, unsigned>;
    struct Loaded {
        RuntimeDyld *linker;
        SectionIds ids;
        Link link;
    };

    static void read_addresses(Loaded &object)
    {
        for (const auto &entry : object.ids) {
            uint64_t address = object.linker->getSectionLoadAddress(entry.second);
            if (entry.first.isText())
                object.link.place(entry.first.getIndex(), address);
            else
                object.link.eh_frame = {address, entry.first.getSize()};
        }
    }

    std::unique_ptr<Base> own;
    std::vector<Loaded> loaded;

  private:
    /* A memory manager is told only a section's name. Where several share it, a symbol decides. */
    SectionIds section_ids(RuntimeDyld &linker, const object::ObjectFile &object)
    {
        SectionIds ids;
        StringMap<SmallVector<object::SectionRef, 1>> sections;
        for (const object::SectionRef &section : object.sections())
            sections[value_or(section.getName(), {})].push_back(section);
        for (const auto &name : allocated) {
            const auto &namesakes = sections[name.first()];
            if (namesakes.size() == 1)
                ids[namesakes[0]] = name.second[0];
        }
        for (const object::SymbolRef &symbol : object.symbols()) {
            object::section_iterator section = value_or(symbol.getSection(), object.section_end());
            if (section == object.section_end() || !section->isText() || ids.count(*section))
                continue;
            unsigned id = linker.getSymbolSectionID(value_or(symbol.getName(), {}));
            const auto &candidates = allocated[value_or(section->getName(), {})];
            if (std::binary_search(candidates.begin(), candidates.end(), id))
                ids[*section] = id;
        }
        return ids;
    }

    StringMap<SmallVector<unsigned, 1>> allocated; /* In rising order, for the object in hand. */
    std::vector<Announced> announced;              /* After `own`, so that it goes first. */
};

/* MCJIT's memory manager also resolves symbols. */
class McjitMemory : public AnnouncingMemory<RTDyldMemoryManager>
{
  public:
    using AnnouncingMemory::AnnouncingMemory;
    using AnnouncingMemory::notifyObjectLoaded;

    bool finalizeMemory(std::string *error) override
    {
        /* Unlike ORC's, MCJIT's linker is still there, and the host may have moved sections. */
        for (Loaded &object : loaded)
            read_addresses(object);
        return AnnouncingMemory::finalizeMemory(error);
    }

    void notifyObjectLoaded(ExecutionEngine *engine, const object::ObjectFile &object) override
    {
        own->notifyObjectLoaded(engine, object);
    }
    uint64_t getSymbolAddress(const std::string &name) override
    {
        return own->getSymbolAddress(name);
    }
    uint64_t getSymbolAddressInLogicalDylib(const std::string &name) override
    {
        return own->getSymbolAddressInLogicalDylib(name);
    }
    JITSymbol findSymbol(const std::string &name) override
    {
        return own->findSymbol(name);
    }
    JITSymbol findSymbolInLogicalDylib(const std::string &name) override
    {
        return own->findSymbolInLogicalDylib(name);
    }
    void *getPointerToNamedFunction(const std::string &name, bool aborts) override
    {
        return own->getPointerToNamedFunction(name, aborts);
    }
    bool allowsZeroSymbols() override
    {
        return own->allowsZeroSymbols();
    }
};

/* The layer has no accessor for its factory of memory managers. C++ lets an explicit instantiation
 * name a private member, and an LLVM that renames it fails to compile here. */
using DyldLayer = orc::RTDyldObjectLinkingLayer;
using MemoryFactory = DyldLayer::GetMemoryManagerFunction;
MemoryFactory &factory_of(DyldLayer &layer);
template <MemoryFactory DyldLayer::*member> struct FactoryAccess {
    friend MemoryFactory &factory_of(DyldLayer &layer)
    {
        return layer.*member;
    }
};
template struct FactoryAccess<&DyldLayer::GetMemoryManager>;

void wrap(MemoryFactory &factory)
{
    using Manager = RuntimeDyld::MemoryManager;
    factory = [own = std::move(factory)](const auto &...object) mutable {
        return std::unique_ptr<Manager>(new AnnouncingMemory<Manager>(own(object...)));
    };
}

/* ---- JITLink ---- */

#if LLVM_VERSION_MAJOR < 16
#define DYLIB_PARAMETER
#else
#define DYLIB_PARAMETER orc::JITDylib &,
#endif

class AnnouncingPlugin : public orc::ObjectLinkingLayer::Plugin
{
    using Job = orc::MaterializationResponsibility;

    /* Each section starts as one block, whose content still lies in the object. */
    struct Pending {
        Link link;
        DenseMap<const jitlink::Block *, size_t> section_of;
    };

  public:
    void notifyMaterializing(Job &job, jitlink::LinkGraph &graph, jitlink::JITLinkContext &,
                             MemoryBufferRef input) override
    {
        auto object = value_or(object::ObjectFile::createObjectFile(input), {});
        if (!object) { /* The graph was built by hand. */
            take(job);
            return;
        }
        DenseMap<const char *, size_t> index_at;
        for (const object::SectionRef &section : object->sections())
            if (section.isText() && section.getSize())
                index_at[value_or(section.getContents(), {}).data()] = section.getIndex();
        auto state = std::make_shared<Pending>();
        state->link.image = input.getBuffer();
        for (const jitlink::Block *block : graph.blocks())
            if (!block->isZeroFill() && block->getSize())
                if (size_t index = index_at.lookup(block->getContent().data()))
                    state->section_of[block] = index;
        std::lock_guard<std::mutex> guard(mutex);
        pending[&job] = state;
    }

    void modifyPassConfig(Job &job, jitlink::LinkGraph &,
                          jitlink::PassConfiguration &passes) override
    {
        std::lock_guard<std::mutex> guard(mutex);
        if (std::shared_ptr<Pending> state = pending.lookup(&job))
            passes.PostFixupPasses.emplace_back([state](jitlink::LinkGraph &graph) {
                for (const jitlink::Block *block : graph.blocks())
                    if (size_t index = state->section_of.lookup(block))
                        state->link.place(index, block->getAddress().getValue());
                state->link.eh_frame = span_of(graph, ".eh_frame");
                state->link.stubs = span_of(graph, "$__STUBS");
                return Error::success();
            });
    }

    Error notifyEmitted(Job &job) override
    {
        if (std::shared_ptr<Pending> state = take(job)) {
            Announced object = state->link.announce();
            /* If the tracker has been removed, the layer reports it, and `object` ends here. */
            consumeError(job.withResourceKeyDo([&](orc::ResourceKey key) {
                std::lock_guard<std::mutex> guard(mutex);
                announced.emplace(key, std::move(object));
            }));
        }
        return Error::success();
    }

    Error notifyFailed(Job &job) override
    {
        take(job);
        return Error::success();
    }

    Error notifyRemovingResources(DYLIB_PARAMETER orc::ResourceKey key) override
    {
        take(key);
        return Error::success();
    }

    void notifyTransferringResources(DYLIB_PARAMETER orc::ResourceKey to,
                                     orc::ResourceKey from) override
    {
        std::vector<Announced> objects = take(from);
        std::lock_guard<std::mutex> guard(mutex);
        for (Announced &object : objects)
            announced.emplace(to, std::move(object));
    }

  private:
    static jb_span span_of(jitlink::LinkGraph &graph, StringRef name)
    {
        const jitlink::Section *section = graph.findSectionByName(name);
        if (!section)
            return {};
        jitlink::SectionRange range(*section);
        return {range.getStart().getValue(), range.getSize()};
    }

    std::shared_ptr<Pending> take(Job &job)
    {
        std::lock_guard<std::mutex> guard(mutex);
        std::shared_ptr<Pending> state = pending.lookup(&job);
        pending.erase(&job);
        return state;
    }

    std::vector<Announced> take(orc::ResourceKey key)
    {
        std::lock_guard<std::mutex> guard(mutex);
        std::vector<Announced> objects;
        auto range = announced.equal_range(key);
        for (auto entry = range.first; entry != range.second; entry = announced.erase(entry))
            objects.push_back(std::move(entry->second));
        return objects;
    }

    std::mutex mutex; /* Taken under the session's lock, and never held while announcing. */
    DenseMap<Job *, std::shared_ptr<Pending>> pending;
    std::multimap<orc::ResourceKey, Announced> announced;
};

} // namespace

int jitbeacon::attach(orc::ObjectLayer &layer)
{
    if (auto *jitlink = dyn_cast<orc::ObjectLinkingLayer>(&layer))
        jitlink->addPlugin(std::make_unique<AnnouncingPlugin>());
    else if (auto *dyld = dyn_cast<DyldLayer>(&layer))
        wrap(factory_of(*dyld));
    else
        return -ENOTSUP;
    return 0;
}

int jitbeacon::attach(orc::LLJIT &jit)
{
    return jb_llvm_attach(reinterpret_cast<LLVMOrcLLJITRef>(&jit));
}

std::unique_ptr<RTDyldMemoryManager>
jitbeacon::mcjit_memory(std::unique_ptr<RTDyldMemoryManager> own)
{
    if (!own)
        own = std::make_unique<SectionMemoryManager>();
    return std::make_unique<McjitMemory>(std::move(own));
}

int jb_llvm_attach(LLVMOrcLLJITRef jit)
{
    return jit ? jb_llvm_attach_layer(LLVMOrcLLJITGetObjLinkingLayer(jit)) : -EINVAL;
}

int jb_llvm_attach_layer(LLVMOrcObjectLayerRef layer)
{
    return layer ? jitbeacon::attach(*reinterpret_cast<orc::ObjectLayer *>(layer)) : -EINVAL;
}

LLVMMCJITMemoryManagerRef jb_llvm_mcjit_memory(LLVMMCJITMemoryManagerRef own)
{
    return llvm::wrap(
        jitbeacon::mcjit_memory(std::unique_ptr<RTDyldMemoryManager>(unwrap(own))).release());
}
