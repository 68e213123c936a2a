/* Gives a compiler reasons to build many kinds of frame. With USE_LIBC it also runs a good deal of
 * the C library. */
#include <alloca.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline))

static volatile long sink, one = 1;
static jmp_buf recovery;

APART static long touch(const volatile void *memory)
{
    return sink += memory != NULL;
}

APART static long twice(long value)
{
    return 2 * value + sink;
}

APART static long choose(long key)
{
    switch (key) {
    case 0:
        return twice(key) + 1;
    case 1:
        return twice(sink);
    case 2:
        sink = 9;
        /* fall through */
    case 3:
        return touch(&key);
    case 4:
        return sink * 7;
    case 5:
        return twice(twice(3)) - key;
    default:
        return -1;
    }
}

APART static long choose_in_leaf(long key)
{
    switch (key & 7) {
    case 0:
        return sink + 3;
    case 1:
        return sink ^ 5;
    case 2:
        return sink / 3;
    case 3:
        return ~sink;
    case 4:
        return sink >> 2;
    default:
        return key;
    }
}

APART static long variable_arrays(long count)
{
    long total = 0;
    for (long round = 1; round <= 2; round++) {
        long items[count * round];
        items[0] = round;
        total += touch(items) + items[0];
    }
    return total + touch(alloca(count * 900));
}

APART static long over_aligned(long value)
{
    _Alignas(64) long line[8];
    line[0] = value;
    return touch(line) + line[0];
}

APART static long many_arguments(long a, long b, long c, long d, long e, long f, long g, long h)
{
    _Alignas(32) long aligned[4];
    char variable[a + 1];
    return touch(aligned) + touch(variable) + b * c + d * e + f * g + h;
}

APART static double sum(int count, ...)
{
    va_list arguments;
    va_start(arguments, count);
    double total = 0;
    while (count--)
        total += va_arg(arguments, double) + (double)twice(va_arg(arguments, long));
    va_end(arguments);
    return total;
}

APART __attribute__((cold)) static void complain(long value)
{
    sink = twice(value) + 1;
}

APART _Noreturn static void fail(long value)
{
    char message[40];
    sink = touch(message) + value;
    longjmp(recovery, 1);
}

APART static long check(long value)
{
    long doubled = twice(value);
    if (value == 2) {
        complain(doubled);
        doubled += choose(value);
    }
    if (value == 3)
        fail(doubled);
    return doubled + twice(doubled);
}

APART static void always_fail(long value)
{
    fail(twice(value) + check(1));
}

APART static void recover(long value)
{
    if (!setjmp(recovery))
        (value ? always_fail : complain)(check(value));
}

APART static long fibonacci(long n)
{
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

static long is_odd(long n);

APART static long is_even(long n)
{
    return n ? is_odd(n - one) : 1;
}

APART static long is_odd(long n)
{
    static long (*volatile const next)(long) = is_even;
    return n ? next(n - touch(NULL) % 1 - 1) : 0;
}

APART static long interpret(const volatile unsigned char *program)
{
    static const void *const handlers[] = {&&add, &&call, &&store, &&stop};
    long total = 0, memory[4] = {0};
    goto *handlers[*program++];
add:
    total += 3;
    goto *handlers[*program++];
call:
    total = twice(total);
    goto *handlers[*program++];
store:
    memory[total & 3] = touch(memory);
    goto *handlers[*program++];
stop:
    return total + memory[1];
}

APART static long big_frame(long levels)
{
    char buffer[20000];
    return touch(buffer) + (levels ? big_frame(levels - 1) : 0) + touch(buffer);
}

struct bulky {
    long words[5];
};

APART static struct bulky by_value(struct bulky value, long double scale)
{
    value.words[1] = twice((long)(scale * value.words[0]));
    return value;
}

APART static long register_pressure(long n)
{
    long a = twice(n), b = twice(a), c = twice(b), d = twice(c), e = twice(d), f = twice(e);
    return twice(f) ^ a ^ (b & c) ^ (d | e) ^ f ^ n;
}

static int compare(const void *a, const void *b)
{
    return (int)(choose_in_leaf(5) * (*(const long *)a - *(const long *)b));
}

static void on_signal(int number)
{
    sink = number;
}

#ifdef USE_LIBC
APART static void use_libc(void)
{
    char text[200], *blocks[2];
    for (int i = 0; i < 2; i++) {
        snprintf(text, sizeof text, "%5d %-8s %#lx %.3f %g", i, "word", 77 * one, (i + 1) / 7.0,
                 1e20);
        blocks[i] = realloc(strdup(text), 40 << 8 * i);
        sink = (long)strtod(strrchr(text, ' '), NULL) % 9 + strtol(text, NULL, 10);
        sink = (strstr(blocks[i], "0x") != NULL) + (long)strspn(text, " 012") +
               strcasecmp(text, blocks[i]);
        memmove(text + 1, text, 90 * i * one);
    }
    for (int i = 0; i < 2; i++)
        free(blocks[i]);
    FILE *nowhere = fopen("/dev/null", "w");
    fprintf(nowhere, "%2$s %1$ld\n", sink, text);
    fclose(nowhere);
}
#endif

int main(void)
{
    static const unsigned char program[] = {0, 1, 2, 0, 2, 1, 3};
    long items[] = {5, 2, 4, 1};
    for (long i = 0; i < 7 * one; i++)
        sink = (choose(i) + choose_in_leaf(i)) % 5;
    for (long i = 0; i < 4 * one; i++)
        recover(i);
    sink = variable_arrays(5 * one) + over_aligned(one);
    sink = many_arguments(one, one, one, one, one, one, one, one) % 5;
    sink = (long)sum(2, 1.0, 2L, 3.0, 4L) % 5;
    sink = (fibonacci(5 * one) + is_even(6 * one) + interpret(program)) % 5;
    sink = (big_frame(4 * one) + register_pressure(one)) % 5;
    sink = by_value((struct bulky){{one}}, one).words[1];
    qsort(items, 4, sizeof *items, compare);
    signal(SIGUSR1, on_signal);
    raise(SIGUSR1);
#ifdef USE_LIBC
    use_libc();
#else
    if (one)
        _Exit(0); /* The rest would be code that has its tables. */
#endif
    return 0;
}
