// Announces a function without unwind rules, and throws through it.
// usage: bare HEX_CODE [unreadable]. The code calls its first argument.
#include <jitbeacon/jitbeacon.h>

#include <cstdio>
#include <string>
#include <sys/mman.h>

extern "C" [[gnu::noinline]] void callback()
{
    throw 7;
}

static void note_rules(const jb_event *event, void *has_rules)
{
    *static_cast<bool *>(has_rules) = event->details->eh_frame_size != 0;
}

int main(int argc, char **argv)
{
    const size_t page = 4096;
    void *memory = mmap(nullptr, page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (argc < 2 || memory == MAP_FAILED)
        return 2;
    const std::string hex = argv[1];
    const size_t size = hex.size() / 2;
    for (size_t i = 0; i < size; i++)
        static_cast<unsigned char *>(memory)[i] =
            static_cast<unsigned char>(std::stoi(hex.substr(2 * i, 2), nullptr, 16));
    mprotect(memory, page, argc > 2 ? PROT_NONE : PROT_READ | PROT_EXEC);

    static bool has_rules;
    jb_listener_add(note_rules, &has_rules, JB_WANT_UNWIND);
    if (jb_code_load("generated", memory, size, nullptr) < 0)
        return 1;
    if (!has_rules) {
        std::puts("no rules");
        return 0;
    }
    // These live in the registers that calls preserve, which the unwinder has to restore.
    register long rbx asm("rbx") = 3;
    register long r12 asm("r12") = 12;
    asm volatile("" : "+r"(rbx), "+r"(r12));
    try {
        reinterpret_cast<void (*)(void (*)())>(memory)(callback);
    } catch (int) {
        asm volatile("" : "+r"(rbx), "+r"(r12));
        std::printf("caught %ld %ld\n", rbx, r12);
    }
}
