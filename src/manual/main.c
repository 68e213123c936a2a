#include "base/file.h"
#include "manual/manual.h"

#include <err.h>

static const char *source_directory, *output_directory;

FILE *manual_create(const char *format, ...)
{
    AUTO(free) char *name = NULL;
    FORMAT_ARGUMENTS(name, format);
    AUTO(free) char *path = xformat("%s/%s", output_directory, name);
    FILE *file = fopen(path, "we");
    if (!file)
        err(EXIT_FAILURE, "cannot create %s", path);
    return file;
}

void manual_close(FILE **file)
{
    if (ferror(*file) || fclose(*file) != 0)
        err(EXIT_FAILURE, "cannot write to %s", output_directory);
}

char *manual_source(const char *path)
{
    AUTO(free) char *whole_path = xformat("%s/%s", source_directory, path);
    char *text = file_read_text(whole_path, NULL);
    if (!text)
        err(EXIT_FAILURE, "cannot read %s", whole_path);
    return text;
}

void manual_copy(FILE *out, const char *path)
{
    AUTO(free) char *text = manual_source(path);
    fputs(text, out);
}

int main(int count, char **arguments)
{
    if (count != 3)
        errx(EXIT_USAGE, "usage: write_manual SOURCE_DIRECTORY OUTPUT_DIRECTORY");
    source_directory = arguments[1];
    output_directory = arguments[2];
    write_bash_completion();
    write_fish_completion();
    write_zsh_completion();
    write_library_pages();
    write_command_pages();
    return EXIT_SUCCESS;
}
