/* Throws through generated code. usage: thrower SCENE [ARGUMENT...]
 * A throw that meets a frame without rules ends the program. */
#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <cxxabi.h>
#include <dlfcn.h>
#include <execinfo.h>
#include <jitbeacon/jitbeacon.h>
#include <numeric>
#include <random>
#include <string>
#include <sys/mman.h>
#include <thread>
#include <unwind.h>
#include <vector>

#define CHECK(condition)                                                                           \
    ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), abort()))

enum { SLOT = 32, PAGE = 4096, CALL_END = 9 };

using callback = void();
using function = int(callback *);

static std::mt19937 generator(1); // NOLINT(cert-err58-cpp): seeding cannot throw.

static uint8_t *map_code(size_t size)
{
    void *code =
        mmap(nullptr, size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(code != MAP_FAILED);
    return static_cast<uint8_t *>(code);
}

/* Each shape has a frame of another size, so stale rules do not pass. */
static int64_t load(uint8_t *code, size_t shape, size_t size = SLOT)
{
    uint8_t frame = shape % 8 * 16;
    const uint8_t bytes[] = {0x53,                    /* push rbx */
                             0x48, 0x83, 0xec, frame, /* sub rsp, frame */
                             0x31, 0xdb,              /* xor ebx, ebx */
                             0xff, 0xd7,              /* call rdi */
                             0x48, 0x83, 0xc4, frame, /* add rsp, frame */
                             0x5b, 0xc3};             /* pop rbx; ret */
    memcpy(code, bytes, sizeof bytes);
    const jb_unwind_step steps[] = {{1, JB_UNWIND_PUSH, JB_RBX, 0},
                                    {5, JB_UNWIND_ALLOCATE, 0, frame},
                                    {13, JB_UNWIND_ALLOCATE, 0, -frame},
                                    {14, JB_UNWIND_POP, JB_RBX, 0}};
    jb_code_opts opts{};
    opts.size = sizeof opts;
    opts.unwind_steps = steps;
    opts.unwind_step_count = 4;
    int64_t id = jb_code_load("function", code, size, &opts);
    CHECK(id > 0);
    return id;
}

static void throw_seven()
{
    throw 7;
}

__attribute__((noinline)) static void throw_through(void *code)
{
    register long kept __asm__("rbx") = 1234;
    __asm__ volatile("" : "+r"(kept));
    int caught = 0;
    try {
        reinterpret_cast<function *>(code)(throw_seven);
    } catch (int thrown) {
        caught = thrown;
    }
    __asm__ volatile("" : "+r"(kept));
    CHECK(caught == 7 && kept == 1234);
}

static bool has_rules(uint8_t *code)
{
    return _Unwind_FindEnclosingFunction(code + CALL_END) == code;
}

static void *trace[64];
static int trace_size;

static void take_trace()
{
    trace_size = backtrace(trace, 64);
}

__attribute__((noinline)) static void trace_through(uint8_t *code)
{
    reinterpret_cast<function *>(code)(take_trace);
    void **end = trace + trace_size, **place = std::find(trace, end, code + CALL_END);
    CHECK(end - place > 2 && place[2] == __builtin_return_address(0));
}

static void life()
{
    uint8_t *early = map_code(PAGE), *batched = early + SLOT, *moved = map_code(PAGE);
    int64_t id = load(early, 1);
    CHECK(!has_rules(early) && jb_enable("unwind") == 0);
    throw_through(early);
    trace_through(early);

    jb_batch_begin();
    load(batched, 2);
    CHECK(jb_batch_end() == 0);
    throw_through(batched);
    load(batched, 3);
    throw_through(batched);

    CHECK(jb_code_move(id, memcpy(moved, early, SLOT)) == 0 && !has_rules(early));
    throw_through(moved);
    CHECK(jb_code_unload(id) == 0 && munmap(moved, PAGE) == 0 && !has_rules(moved));
    throw_through(batched);

    CHECK(jb_disable("unwind") == 0 && !has_rules(batched) && jb_enable("unwind") == 0);
    throw_through(batched);
}

static _Unwind_Exception *landed;

/* Its LSDA is one byte, the offset of the landing pad. */
static _Unwind_Reason_Code personality(int, _Unwind_Action actions, _Unwind_Exception_Class,
                                       _Unwind_Exception *exception, _Unwind_Context *context)
{
    if (actions & _UA_SEARCH_PHASE)
        return _URC_HANDLER_FOUND;
    auto *lsda = static_cast<const uint8_t *>(_Unwind_GetLanguageSpecificData(context));
    _Unwind_SetIP(context, _Unwind_GetRegionStart(context) + *lsda);
    landed = exception;
    return _URC_INSTALL_CONTEXT;
}

/* An .eh_frame as compilers write it, with relative pointers and an indirect personality. */
struct __attribute__((packed)) section {
    uint32_t cie_length = 28, cie_id = 0;
    uint8_t cie[11] = {1, 'z', 'P', 'L', 'R', 0, 1, 0x78, 16, 7, 0x9b};
    int32_t personality = 0;
    uint8_t encodings_and_rules[9] = {0x1b, 0x1b, 0x0c, 7, 8, 0x90, 1};
    uint32_t fde_length = 20, cie_distance = 36;
    int32_t start = 0, size = 13;
    uint8_t augmentation_size = 4;
    int32_t lsda = 0;
    uint8_t rules[3] = {0x41, 0x0e, 16};
    uint32_t terminator = 0;
    void *personality_slot = reinterpret_cast<void *>(::personality);
};

static section *write_catcher(uint8_t *code)
{
    const uint8_t bytes[] = {0x50, 0xff, 0xd7, 0x59, 0xc3, /* push rax; call rdi; pop rcx; ret */
                             0xb8, 42,   0,    0,    0,
                             0x59, 0xc3, /* mov eax, 42; pop rcx; ret */
                             5};
    memcpy(code, bytes, sizeof bytes);
    auto *table = new (code + 64) section;
    table->personality = offsetof(section, personality_slot) - offsetof(section, personality);
    table->start = -64 - int(offsetof(section, start));
    table->lsda = 12 - 64 - int(offsetof(section, lsda));
    return table;
}

static void check_lands(void *code)
{
    CHECK(reinterpret_cast<function *>(code)(throw_seven) == 42);
    abi::__cxa_begin_catch(landed);
    abi::__cxa_end_catch();
}

static void landing_pad()
{
    uint8_t *code = map_code(PAGE), *moved = code + 1024;
    jb_code_opts opts{};
    opts.size = sizeof opts;
    opts.eh_frame = write_catcher(code);
    opts.eh_frame_size = offsetof(section, personality_slot);
    int64_t id = jb_code_load("catcher", code, 13, &opts);
    CHECK(id > 0);
    memset(code + 64, 0, opts.eh_frame_size);
    check_lands(code);
    CHECK(jb_code_move(id, memcpy(moved, code, 13)) == 0);
    memset(code, 0xcc, 13);
    check_lands(moved);
}

extern "C" void __register_frame(void *); // NOLINT(bugprone-reserved-identifier): libgcc's.

/* Another JIT registers a page between two of ours, and then one that we have given up. */
static void neighbour()
{
    uint8_t *pages = map_code(5 * PAGE);
    load(pages, 1, PAGE);
    load(pages + 2 * PAGE, 2, PAGE);
    int64_t id = load(pages + 3 * PAGE, 3, PAGE);
    load(pages + 4 * PAGE, 4, PAGE);
    CHECK(jb_code_unload(id) == 0);
    for (int page : {1, 3}) {
        __register_frame(&write_catcher(pages + page * PAGE)->fde_length);
        check_lands(pages + page * PAGE);
    }
    for (int page : {0, 2, 4})
        throw_through(pages + page * PAGE);
}

/* The unwinder in `library` comes after the code, and hears of it at the next load. */
static void late(const char *library)
{
    uint8_t *code = map_code(PAGE);
    load(code, 1);
    /* By name, since the static host's link would warn of it. */
    auto open_library = reinterpret_cast<decltype(dlopen) *>(dlsym(RTLD_DEFAULT, "dlopen"));
    void *handle = open_library(library, RTLD_NOW);
    CHECK(handle);
    auto find = reinterpret_cast<void *(*)(void *)>(dlsym(handle, "_Unwind_FindEnclosingFunction"));
    CHECK(find(code + CALL_END) != code);
    load(code + SLOT, 2);
    CHECK(find(code + CALL_END) == code);
}

/* Ranges of one to three slots come and go, while a thread throws through others among them. */
static void churn(size_t count)
{
    enum { LASTING_EVERY = 100 };
    uint8_t *code = map_code(count * SLOT);
    for (size_t slot = 0; slot < count; slot += LASTING_EVERY)
        load(code + slot * SLOT, slot / LASTING_EVERY);
    std::atomic<bool> is_over{false};
    std::thread other([&] {
        for (size_t slot = 0; !is_over; slot = (slot + 7 * LASTING_EVERY) % count)
            throw_through(code + slot * SLOT);
    });
    std::vector<int64_t> ids(count);
    auto is_live = [&](size_t slot) {
        jb_frame frame;
        char text[16];
        return jb_lookup(code + slot * SLOT, &frame, 1, text, sizeof text) == 1 &&
               frame.start == code + slot * SLOT;
    };
    for (size_t step = 0; step < 6 * count; step++) {
        size_t slot = generator() % count, room = LASTING_EVERY - slot % LASTING_EVERY;
        if (room == LASTING_EVERY)
            continue;
        bool is_filling = step / count % 3 == 0;
        if (generator() % 10 < (is_filling ? 9U : 1U))
            ids[slot] = load(code + slot * SLOT, generator(),
                             std::min<size_t>(room, 1 + generator() % 3) * SLOT - generator() % 16);
        else if (is_live(slot))
            CHECK(jb_code_unload(ids[slot]) == 0);
        for (size_t near = slot; step % 100 == 0 && near < std::min(slot + 4, count); near++) {
            CHECK(has_rules(code + near * SLOT) == is_live(near));
            if (is_live(near))
                throw_through(code + near * SLOT);
        }
    }
    is_over = true;
    other.join();
}

/* Prints the processor time, in milliseconds, to load and unload, with 20 throws along the way. */
static void scale(size_t count, const std::string &order)
{
    uint8_t *code = map_code(count * SLOT);
    memset(code, 0, count * SLOT);
    std::vector<size_t> loads(count), unloads;
    std::iota(loads.begin(), loads.end(), 0);
    unloads = loads;
    if (order == "newest")
        std::reverse(unloads.begin(), unloads.end());
    if (order == "random") {
        std::shuffle(loads.begin(), loads.end(), generator);
        std::shuffle(unloads.begin(), unloads.end(), generator);
    }
    std::vector<int64_t> ids(count);
    clock_t start = clock();
    for (size_t i = 0; i < count; i++) {
        ids[loads[i]] = load(code + loads[i] * SLOT, i);
        if (i % (count / 10) == 0)
            throw_through(code + loads[i] * SLOT);
    }
    for (size_t i = 0; i < count; i++) {
        if (i % (count / 10) == 0)
            throw_through(code + unloads[i] * SLOT);
        CHECK(jb_code_unload(ids[unloads[i]]) == 0);
    }
    printf("%.2f\n", 1e3 * double(clock() - start) / CLOCKS_PER_SEC);
}

int main(int argc, char **argv)
{
    std::string scene = argc > 1 ? argv[1] : "";
    Dl_info unwinder;
    if (scene != "life")
        CHECK(jb_enable("unwind") == 0);
    if (scene == "which" && dladdr(reinterpret_cast<void *>(_Unwind_GetIP), &unwinder))
        puts(unwinder.dli_fname);
    else if (scene == "life")
        life();
    else if (scene == "landing_pad")
        landing_pad();
    else if (scene == "neighbour")
        neighbour();
    else if (scene == "late" && argc == 3)
        late(argv[2]);
    else if (scene == "churn" && argc == 3)
        churn(std::stoul(argv[2]));
    else if (scene == "scale" && argc == 4)
        scale(std::stoul(argv[2]), argv[3]);
    else
        return 2;
    CHECK(jb_sink_status("unwind") == 1);
}
