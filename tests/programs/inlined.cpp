// Spends its time in calls that are inlined, of each kind that C++ names differently. With an
// argument it runs until it is killed.
#include <algorithm>
#include <cstdio>
#include <ctime>
#include <iterator>

namespace shapes
{

volatile unsigned sink;

#define INLINED inline __attribute__((always_inline))

static INLINED unsigned stir(unsigned value)
{
    for (int i = 0; i < 40000; i++)
        sink = value = value * 31 + 7;
    return value;
}

namespace
{
struct Grid {
    unsigned seed;
    INLINED unsigned walk() const
    {
        unsigned value = seed;
        for (int i = 0; i < 40000; i++)
            sink = value = value * 17 + 3;
        return value;
    }
};

template <typename T> struct Mill {
    static INLINED T grind(T value)
    {
        for (int i = 0; i < 40000; i++)
            sink = value = value * 11 + 9;
        return value;
    }
};
} // namespace

template <typename T> INLINED T blend(T value)
{
    for (int i = 0; i < 40000; i++)
        sink = value = value * 13 + 5;
    return value;
}

// Through these, each is also called as a function of its own.
unsigned (*volatile stir_apart)(unsigned) = stir;
unsigned (Grid::*volatile walk_apart)() const = &Grid::walk;
unsigned long (*volatile blend_apart)(unsigned long) = blend<unsigned long>;
unsigned long (*volatile grind_apart)(unsigned long) = Mill<unsigned long>::grind;

__attribute__((noinline)) void sort_some()
{
    static unsigned values[2000];
    for (unsigned &value : values)
        sink = value = sink * 1664525 + 1013904223;
    std::sort(std::begin(values), std::end(values), [](unsigned a, unsigned b) { return a > b; });
}

static INLINED void churn()
{
    for (int i = 0; i < 10000; i++)
        sink = sink * 7 + 1;
}

__attribute__((noinline)) void run_lambdas()
{
    auto once = []() { churn(); };
    auto twice = []() { churn(), churn(); };
    once();
    twice();
}

__attribute__((noinline)) void round()
{
    Grid grid{sink};
    stir(sink);
    stir_apart(sink);
    grid.walk();
    (grid.*walk_apart)();
    blend<unsigned long>(sink);
    blend_apart(sink);
    Mill<unsigned long>::grind(sink);
    grind_apart(sink);
    run_lambdas();
    sort_some();
}

} // namespace shapes

int main(int count, char **)
{
    std::puts("ready");
    std::fflush(stdout);
    while (count > 1 || std::clock() < CLOCKS_PER_SEC / 2)
        shapes::round();
}
