#include "unwind/stack_window.h"

enum { WINDOW_BYTES = 32 << 10 };

bool stack_window_read(struct stack_window *window, uint64_t address, uint64_t *word)
{
    if (address - window->address >= window->size ||
        window->size - (address - window->address) < sizeof *word) {
        if (!window->bytes)
            window->bytes = xmalloc(WINDOW_BYTES + sizeof *word);
        /* From the start of its page, for the registers that are saved just below. */
        window->address = address - address % (uint64_t)getpagesize();
        window->size = window->memory->read(window->memory, window->address, window->bytes,
                                            WINDOW_BYTES + sizeof *word);
        if (window->size < address - window->address + sizeof *word)
            return false;
    }
    memcpy(word, window->bytes + (address - window->address), sizeof *word);
    return true;
}

bool stack_window_holds(struct stack_window *window, const struct unwound_frame *frames,
                        size_t count)
{
    /* Upwards, the way that the window reads ahead. */
    bool is_outermost_first = count && frames[0].sp > frames[count - 1].sp;
    for (size_t i = 0; i < count; i++) {
        const struct unwound_frame *frame = &frames[is_outermost_first ? count - 1 - i : i];
        uint64_t pc;
        if (frame->pc_slot && (!stack_window_read(window, frame->pc_slot, &pc) || pc != frame->pc))
            return false;
    }
    return true;
}

void stack_window_free(struct stack_window *window)
{
    free(TAKE(window->bytes));
    window->size = 0;
}
