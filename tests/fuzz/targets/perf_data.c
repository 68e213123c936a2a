/* perf.data and its replay, with a binary, a jitdump and a perf map beside it. */
#include "cli/perf_data.h"
#include "formats/elf_file.h"
#include "formats/perf_data/internal.h"
#include "harness/confinement.h"
#include "harness/outputs.h"
#include "harness/seeds.h"

#include <asm/perf_regs.h>
#include <elf.h>
#include <sys/mman.h>
#include <time.h>
#include <zstd.h>

enum { EVENT_ID = 7, REGISTERS = 20, LIBRARY_CODE = SEED_LIBRARY + 0x1000, STACK = 0x7ff000 };

#define KERNEL UINT64_C(0xffffffff81000000)
#define TASK(pid) ((uint64_t)(pid) << 32 | (pid))

static char *path;

static void write_neighbours(void)
{
    static const char map[] = "10020 20 JS:*mapped a.js:1:1\n";
    AUTO(vec) byte_list dump = {0};
    PUT(&dump, uint32_t, 0x4a695444, 1, 40, EM_X86_64, 0, SEED_PID, 1, 0, 0, 0);
    PUT(&dump, uint32_t, 0, 56 + sizeof "hot" + SEED_CODE_BYTES, 2, 0, SEED_PID, SEED_PID);
    PUT(&dump, uint64_t, SEED_CODE, SEED_CODE, SEED_CODE_BYTES, 1);
    put(&dump, "hot", sizeof "hot");
    put(&dump, seed_code, SEED_CODE_BYTES);
    scratch_write("jit-100.dump", dump.items, dump.count);
    scratch_write("perf-101.map", map, strlen(map));
    scratch_write("perf.data", "", 0);
    path = xformat("%s/perf.data", scratch_directory());
}

static bool read_recording(struct input input)
{
    if (!path)
        write_neighbours();
    perf_data_options =
        (struct replay_options){.event = input.variant % 2 ? REPLAY_ALL_EVENTS : NULL,
                                .wants_only_sampled_code = input.variant % 3 == 0};
    return use_source(&perf_data_format, path, input);
}

/* Takes `body` over. */
static void put_record(byte_list *out, uint32_t type, uint16_t misc, byte_list body)
{
    pad(&body, 8);
    if (type < TOOL_FIRST && type != PERF_RECORD_SAMPLE)
        PUT(&body, uint64_t, TASK(SEED_PID), 1000 + out->count, EVENT_ID);
    PUT(out, struct perf_event_header, {type, misc, (uint16_t)(RECORD_HEADER_BYTES + body.count)});
    put(out, body.items, body.count);
    VEC_FREE(body);
}

static byte_list body_of(const char *text, const uint64_t *words, size_t size)
{
    byte_list body = {0};
    put(&body, words, size);
    if (text)
        put(&body, text, strlen(text) + 1);
    return body;
}

#define BODY(text, ...) body_of(text, (uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}))

static void put_mapping(byte_list *out, uint64_t address, uint64_t offset, const char *name)
{
    put_record(out, PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER,
               BODY(name, TASK(SEED_PID), address, 0x1000, offset, 0, 0, 0, PROT_EXEC));
}

static void put_sample(byte_list *out, uint32_t pid, uint64_t pc, bool has_stack)
{
    byte_list body = BODY(NULL, EVENT_ID, pc, TASK(pid), 1000 + out->count, 250000);
    PUT(&body, uint64_t, 6, PERF_CONTEXT_KERNEL, KERNEL + 16, PERF_CONTEXT_USER, pc, SEED_CODE + 14,
        LIBRARY_CODE + 8);
    if (has_stack) {
        uint64_t registers[1 + REGISTERS] = {
            PERF_SAMPLE_REGS_ABI_64, [1 + PERF_REG_X86_BP] = STACK + 16,
            [1 + PERF_REG_X86_SP] = STACK, [1 + PERF_REG_X86_IP] = pc};
        put(&body, registers, sizeof registers);
        PUT(&body, uint64_t, 64, 0, 0, STACK + 48, SEED_CODE + 14, 0, 0, 0, LIBRARY_CODE + 8, 64);
    }
    put_record(out, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, body);
}

static void put_run(byte_list *out, bool has_stacks)
{
    const uint64_t child = SEED_PID + 1, family = (uint64_t)SEED_PID << 32 | child;
    put_record(out, PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL,
               BODY("[kernel.kallsyms]_text", UINT32_MAX, KERNEL, 0x1000, KERNEL));
    put_record(out, PERF_RECORD_KSYMBOL, 0, BODY("bpf_prog", KERNEL + 0x2000, 64));
    put_record(out, PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, BODY("node", TASK(SEED_PID)));
    put_mapping(out, LIBRARY_CODE, 0x1000, "/library");
    put_mapping(out, SEED_CODE, 0, "//anon");
    put_mapping(out, 0x20000, 0, "/jit-100.dump");
    put_mapping(out, 0x30000, 0, "/jitted-100-1.so");
    put_mapping(out, UINT64_C(0x7fff00000000), 0, "[vdso]");
    put_sample(out, SEED_PID, SEED_CODE + 14, has_stacks);
    put_record(out, TOOL_FINISHED_ROUND, 0, (byte_list){0});
    put_record(out, PERF_RECORD_FORK, 0, BODY(NULL, family, family, 0));
    put_sample(out, child, SEED_CODE + 40, has_stacks);
    put_sample(out, SEED_PID, LIBRARY_CODE + 4, has_stacks);
    put_record(out, PERF_RECORD_LOST, 0, BODY(NULL, EVENT_ID, 3));
    put_record(out, PERF_RECORD_EXIT, 0, BODY(NULL, family, family, 0));
}

static struct perf_event_attr attributes(bool has_stacks)
{
    return (struct perf_event_attr){
        PERF_TYPE_SOFTWARE,
        sizeof(struct perf_event_attr),
        .sample_freq = 4000,
        .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                       PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN |
                       (has_stacks ? PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER : 0),
        .freq = 1,
        .sample_id_all = 1,
        .comm_exec = 1,
        .use_clockid = 1,
        .sample_regs_user = 0xff0fff,
        .clockid = CLOCK_MONOTONIC};
}

static void put_build_id(byte_list *out)
{
    AUTO(vec) byte_list library = fixture_file("jit_host");
    AUTO(elf_file_close)
    struct elf_file *elf = elf_file_open_image(library.items, library.count, "");
    byte_list body = {0};
    PUT(&body, int32_t, -1);
    for (const char *hex = elf_file_build_id(elf); *hex; hex += 2)
        PUT(&body, uint8_t, (uint8_t)strtoul((char[]){hex[0], hex[1], 0}, NULL, 16));
    pad(&body, sizeof(int32_t) + PERF_BUILD_ID_BYTES + 4);
    put(&body, "/library", sizeof "/library");
    put_record(out, TOOL_BUILD_ID, PERF_RECORD_MISC_USER, body);
}

static byte_list piped(bool has_stacks, bool is_compressed)
{
    enum { FEATURE_HOST = 3, FEATURE_COMMAND = 11, FEATURE_CLOCK = 29, UPDATE_NAME = 2 };
    byte_list out = {0};
    put(&out, "PERFILE2\x10\0\0\0\0\0\0", 16);
    for (uint64_t id = EVENT_ID; id < EVENT_ID + 2; id++) {
        byte_list body = {0};
        PUT(&body, struct perf_event_attr, attributes(has_stacks));
        PUT(&body, uint64_t, id);
        put_record(&out, TOOL_ATTR, 0, body);
    }
    put_record(&out, TOOL_FEATURE, 0, BODY("ost", FEATURE_HOST, 8));
    put_record(&out, TOOL_FEATURE, 0, BODY("perf", FEATURE_COMMAND, UINT64_C(8) << 32 | 1));
    put_record(&out, TOOL_FEATURE, 0, BODY(NULL, FEATURE_CLOCK, 1, UINT64_C(1) << 60, 1000));
    put_record(&out, TOOL_EVENT_UPDATE, 0, BODY("cpu-clock", UPDATE_NAME, EVENT_ID));
    put_build_id(&out);
    AUTO(vec) byte_list run = {0};
    put_run(is_compressed ? &run : &out, has_stacks);
    if (is_compressed) {
        uint8_t packed[4096];
        size_t size = ZSTD_compress(packed, sizeof packed, run.items, run.count, -1);
        REQUIRE(!ZSTD_isError(size));
        PUT(&out, struct perf_event_header,
            {TOOL_COMPRESSED, 0, (uint16_t)(RECORD_HEADER_BYTES + size)});
        put(&out, packed, size);
    }
    return out;
}

static byte_list filed(bool has_stacks)
{
    enum { HEADER_BYTES = 104, SECTION_BYTES = 16, HAS_BUILD_IDS = 1 << 2 };
    const uint64_t entry_size = sizeof(struct perf_event_attr) + SECTION_BYTES;
    const uint64_t ids = HEADER_BYTES + entry_size, start = ids + sizeof(uint64_t);
    AUTO(vec) byte_list run = {0};
    AUTO(vec) byte_list build_ids = {0};
    put_run(&run, has_stacks);
    put_build_id(&build_ids);
    byte_list out = {0};
    put(&out, "PERFILE2", 8);
    PUT(&out, uint64_t, HEADER_BYTES, entry_size, HEADER_BYTES, entry_size, start, run.count, 0, 0,
        HAS_BUILD_IDS, 0, 0, 0);
    PUT(&out, struct perf_event_attr, attributes(has_stacks));
    PUT(&out, uint64_t, ids, sizeof(uint64_t), EVENT_ID);
    put(&out, run.items, run.count);
    PUT(&out, uint64_t, start + run.count + SECTION_BYTES, build_ids.count);
    put(&out, build_ids.items, build_ids.count);
    return out;
}

static void seed_recordings(struct seeds *seeds)
{
    for (int has_stacks = 0; has_stacks < 2; has_stacks++) {
        add_seed(seeds, filed(has_stacks));
        add_seed(seeds, piped(has_stacks, false));
    }
    add_seed(seeds, piped(false, true));
}

TARGET(perf_data, {"perf.data", read_recording, seed_recordings});
