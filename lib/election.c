/* Choosing the copy of the library that serves the process. Copies find each other, and outside
 * readers find them, by an ELF note: that survives stripping and hidden symbols. */
#include "lib/api.h"
#include "lib/calls/file_format.h"
#include "lib/loader.h"
#include "lib/lock.h"
#include "lib/note.h"
#include "lib/registry/registry.h"

#include <errno.h>
#include <link.h>

#define TEXT_OF(value) #value
#define TEXT(value) TEXT_OF(value)

__attribute__((used)) struct jbi_registry jbi_registry;
const struct jbi_api *jbi_serving_api;

/* A call that is made before our constructor has run takes the slow path, and comes here. */
static const uint32_t switch_before_election = JBI_SWITCH_UNREAD;
const uint32_t *jb_calls_switch = &switch_before_election;

__asm__(".pushsection .note.jitbeacon, \"a\", %note\n"
        ".balign 4\n"
        ".long 2f - 1f, 4, " TEXT(JBI_NOTE_TYPE) "\n"
                                                 "1: .asciz \"" JBI_NOTE_NAME "\"\n"
                                                 "2: .balign 4\n"
                                                 ".long jbi_registry - .\n"
                                                 ".popsection");

struct election {
    const struct jbi_api *winner;
    const char *own_module;
};

static int search_module(struct dl_phdr_info *module, size_t size, void *context)
{
    (void)size;
    struct election *election = context;
    for (const ElfW(Phdr) *segment = module->dlpi_phdr;
         segment < module->dlpi_phdr + module->dlpi_phnum; segment++) {
        uint64_t address = module->dlpi_addr + segment->p_vaddr, found;
        struct cursor notes = cursor_over((const void *)(uintptr_t)address, segment->p_filesz);
        while (segment->p_type == PT_NOTE &&
               (found = jbi_note_next_registry(&notes, address, segment->p_align))) {
            struct jbi_registry *registry = (struct jbi_registry *)(uintptr_t)found;
            if (registry == &jbi_registry)
                election->own_module = module->dlpi_name;
            if (JBI_LOAD(registry->magic) == JBI_REGISTRY_MAGIC)
                election->winner = registry->api;
        }
    }
    return election->winner != NULL;
}

/* The loader runs one constructor at a time, so two copies cannot both win. */
const struct jbi_api *jbi_find_serving_api(void)
{
    int os_errno = errno;
    struct election election = {0};
    dl_iterate_phdr(search_module, &election);
    if (!election.winner) {
        election.winner = jbi_registry.api = &jbi_own_api;
        jbi_registry.version = JBI_REGISTRY_VERSION;
        jbi_registry.calls_switch = JBI_SWITCH_UNREAD;
        jbi_lock_guard_forks();
        JBI_STORE(jbi_registry.magic, JBI_REGISTRY_MAGIC);
        /* Others come to depend on this copy, so its plug-in must stay loaded. */
        if (election.own_module && *election.own_module)
            jbi_dlopen(election.own_module, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
    }
    jb_calls_switch = election.winner->calls_switch;
    JBI_STORE(jbi_serving_api, election.winner);
    errno = os_errno;
    return election.winner;
}

/* Ahead of the host's own constructors, when it is linked statically. */
__attribute__((constructor(101))) static void elect_at_load(void)
{
    jbi_api();
}
