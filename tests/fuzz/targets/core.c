/* A core, and all that is read through it: the registry, the GDB JIT list, unwind rules and stacks.
 */
#include "formats/elf_file.h"
#include "harness/confinement.h"
#include "harness/outputs.h"
#include "harness/seeds.h"
#include "record/announced/gdb_entries.h"
#include "record/stacks.h"
#include "report/stack/stack_list.h"

#include <elf.h>
#include <signal.h>
#include <sys/procfs.h>
#include <sys/user.h>

enum { CODES_IN_REGISTRY = 2 };
enum { STACK = 0x7ff000, MODULE = 0x500000, PAGE = 0x1000, LIBRARY_CODE = SEED_LIBRARY + PAGE };

static bool read_core(struct input input)
{
    CLEANUP(stack_dump_free) struct stack_dump dump = {0};
    if (!succeeded(stacks_of_core(input_file(), scratch_directory(), DEBUG_INFO_AUTO, &dump)))
        return false;
    struct terminal out = discarding_terminal(input.variant);
    stack_list_print(&dump, &(struct stack_list_options){input.variant & 1, input.variant & 2},
                     &out);
    dump.profile->end_ns = dump.profile->start_ns;
    return use_profile(dump.profile, input.variant) &&
           dump.profile->codes.count > CODES_IN_REGISTRY;
}

static void put_note(byte_list *notes, uint32_t type, const void *body, size_t size)
{
    PUT(notes, Elf64_Nhdr, {sizeof "CORE", (uint32_t)size, type});
    put(notes, "CORE", sizeof "CORE");
    pad(notes, 4);
    put(notes, body, size);
    pad(notes, 4);
}

static void put_thread(byte_list *notes, int tid, uint64_t pc)
{
    struct elf_prstatus status = {.pr_cursig = SIGSEGV, .pr_pid = tid};
    struct user_regs_struct registers = {.rip = pc, .rsp = STACK, .rbp = STACK + 16};
    memcpy(status.pr_reg, &registers, sizeof registers);
    put_note(notes, NT_PRSTATUS, &status, sizeof status);
}

static byte_list notes_of_process(void)
{
    const struct elf_prpsinfo process = {
        .pr_pid = SEED_PID, .pr_fname = "vm", .pr_psargs = "vm a "};
    const siginfo_t fault = {.si_signo = SIGSEGV, .si_code = SEGV_MAPERR};
    const uint64_t auxiliary[] = {AT_SYSINFO_EHDR, MODULE, AT_NULL, 0};
    AUTO(vec) byte_list files = {0};
    PUT(&files, uint64_t, 2, PAGE, SEED_LIBRARY, LIBRARY_CODE, 0, LIBRARY_CODE, LIBRARY_CODE + PAGE,
        1);
    put(&files, "/library\0/library", 2 * sizeof "/library");
    byte_list notes = {0};
    put_thread(&notes, SEED_PID, SEED_CODE + 14);
    put_note(&notes, NT_PRPSINFO, &process, sizeof process);
    put_note(&notes, NT_SIGINFO, &fault, sizeof fault);
    put_note(&notes, NT_AUXV, auxiliary, sizeof auxiliary);
    put_note(&notes, NT_FILE, files.items, files.count);
    put_thread(&notes, SEED_PID + 1, LIBRARY_CODE + 4);
    return notes;
}

static uint64_t address_of_descriptor(void)
{
    AUTO(vec) byte_list host = fixture_file("jit_host");
    AUTO(elf_file_close) struct elf_file *file = elf_file_open_image(host.items, host.count, "");
    return SEED_LIBRARY + elf_file_find_variable(file, "__jit_debug_descriptor", true);
}

/* Two entries, which have the same image. */
static byte_list gdb_list_at(uint64_t address)
{
    AUTO(vec) byte_list image = fixture_file("compact_5");
    uint64_t first = address + sizeof(struct gdb_descriptor);
    uint64_t second = first + sizeof(struct gdb_entry), file = second + sizeof(struct gdb_entry);
    byte_list list = {0};
    PUT(&list, struct gdb_descriptor, {GDB_VERSION, GDB_REGISTER, first, first});
    PUT(&list, struct gdb_entry, {second, 0, file, image.count}, {0, first, file, image.count});
    put(&list, image.items, image.count);
    return list;
}

static void seed_core(struct seeds *seeds)
{
    uint64_t descriptor = address_of_descriptor();
    struct {
        uint64_t address;
        uint32_t flags;
        byte_list bytes;
    } parts[] = {{0, 0, notes_of_process()},
                 {SEED_CODE, PF_R | PF_X, {0}},
                 {STACK, PF_R | PF_W, {0}},
                 {SEED_LIBRARY, PF_R, fixture_file("jit_host")},
                 {descriptor, PF_R | PF_W, gdb_list_at(descriptor)},
                 {MODULE, PF_R, module_with_registry(MODULE)}};
    put(&parts[1].bytes, seed_code, SEED_CODE_BYTES);
    PUT(&parts[2].bytes, uint64_t, 0, 0, STACK + 48, SEED_CODE + 14, 0, 0, 0, LIBRARY_CODE + 8, 0);
    parts[3].bytes.count = 1024; /* Its headers and build id. */

    byte_list core = {0};
    PUT(&core, Elf64_Ehdr,
        {{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
         ET_CORE,
         EM_X86_64,
         EV_CURRENT,
         .e_phoff = sizeof(Elf64_Ehdr),
         .e_ehsize = sizeof(Elf64_Ehdr),
         sizeof(Elf64_Phdr),
         COUNT_OF(parts)});
    size_t offset = core.count + COUNT_OF(parts) * sizeof(Elf64_Phdr);
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        size_t size = pad(&parts[i].bytes, 8);
        PUT(&core, Elf64_Phdr,
            {i ? PT_LOAD : PT_NOTE, parts[i].flags, offset, parts[i].address, 0, size,
             roundup(size, PAGE), 4});
        offset += size;
    }
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        put(&core, parts[i].bytes.items, parts[i].bytes.count);
        VEC_FREE(parts[i].bytes);
    }
    add_seed(seeds, core);
}

TARGET(core, {"cores", read_core, seed_core});
