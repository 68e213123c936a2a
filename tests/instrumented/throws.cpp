/* Exceptions, for -finstrument-functions and for the LLVM adapter. Only GCC calls the hooks of the
 * functions that one passes through. */
#ifndef CALLED
#define CALLED __attribute__((noinline))
#endif

static volatile int sink;

extern "C" {

CALLED void leaf()
{
    sink = 1;
}

CALLED void thrower(int kind)
{
    if (kind == 1)
        throw 1;
    if (kind == 2)
        throw 2.0;
}

CALLED void passes(int kind)
{
    thrower(kind);
    sink = 2;
}

struct Guard {
    CALLED ~Guard()
    {
        leaf();
    }
};

CALLED void cleans(int kind)
{
    Guard guard;
    passes(kind);
}

CALLED void catches_ints(int kind)
{
    try {
        cleans(kind);
    } catch (int) {
        leaf();
    }
}

} // extern "C"

int main()
{
    for (int i = 0; i < 30; i++) {
        try {
            catches_ints(i % 3);
        } catch (...) {
            leaf();
        }
    }
    return 0;
}
