#include "report/figure.h"

#include "base/clock.h"
#include "base/memory.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

struct figure figure_of(const char *format, ...)
{
    struct figure figure;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(figure.text, sizeof figure.text, format, arguments);
    va_end(arguments);
    return figure;
}

struct figure figure_count(uint64_t count)
{
    struct figure digits = figure_of("%" PRIu64, count), grouped = {0};
    char *out = grouped.text;
    size_t left = strlen(digits.text);
    for (const char *digit = digits.text; left--; digit++) {
        *out++ = *digit;
        if (left && left % 3 == 0)
            *out++ = ',';
    }
    return grouped;
}

struct figure figure_counted(uint64_t count, const char *noun)
{
    return figure_of("%s %s%s", figure_count(count).text, noun, count == 1 ? "" : "s");
}

struct figure figure_duration(uint64_t ns)
{
    double seconds = (double)ns / NS_PER_S;
    if (seconds >= 0.9995)
        return figure_of("%.*fs", seconds >= 99.95 ? 0 : seconds >= 9.995 ? 1 : 2, seconds);
    return figure_of("%.*fms", ns && ns < NS_PER_MS ? 2 : 0, (double)ns / NS_PER_MS);
}

struct figure figure_fine_duration(uint64_t ns)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    double amount = (double)ns;
    size_t unit = 0;
    for (; amount >= 999.5 && unit + 1 < COUNT_OF(units); unit++)
        amount /= 1000;
    return figure_of("%.*f%s",
                     !unit || amount >= 99.95 ? 0
                     : amount >= 9.995        ? 1
                                              : 2,
                     amount, units[unit]);
}

struct figure figure_bytes(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double amount = (double)bytes;
    size_t unit = 0;
    for (; amount >= 1024 && unit + 1 < COUNT_OF(units); unit++)
        amount /= 1024;
    return figure_of("%.*f %s", amount == (double)(unsigned)amount ? 0 : 1, amount, units[unit]);
}

struct figure figure_percent(uint64_t part, uint64_t whole)
{
    double percent = whole ? 100.0 * (double)part / (double)whole : 0;
    if (part && percent < 0.05)
        return figure_of("<0.1%%");
    return figure_of("%.1f%%", part < whole ? MIN(percent, 99.9) : percent);
}
