/* Loads two libraries in turn, so that they get the same address. Built with LEAF and MIDDLE
 * defined, it is such a library. */
#include <dlfcn.h>
#include <time.h>

#ifdef LEAF

__attribute__((noinline)) static void LEAF(void)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 40; clock() < end;)
        for (volatile int i = 0; i < 100000; i++)
            continue;
}

__attribute__((noinline)) static void MIDDLE(void)
{
    LEAF();
}

__attribute__((visibility("default"))) void run(void);

void run(void)
{
    MIDDLE();
}

#else

int main(int argc, char **argv)
{
    for (int i = 0; argc == 3 && i < 24; i++) {
        void *library = dlopen(argv[1 + i % 2], RTLD_NOW);
        if (!library)
            return 1;
        void (*run)(void);
        *(void **)&run = dlsym(library, "run");
        run();
        dlclose(library);
    }
    return 0;
}

#endif
