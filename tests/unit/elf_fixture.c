#include "elf_fixture.h"

#include <fcntl.h>

struct elf_file *open_elf(const char *path)
{
    struct elf_file *file = elf_file_open(open(path, O_RDONLY | O_CLOEXEC), path, "");
    if (!file)
        fail_msg("cannot open %s", path);
    return file;
}

const char *name_at(struct elf_file *file, uint64_t address)
{
    struct native_symbol symbol;
    if (!elf_file_find_symbol(file, address, &symbol))
        return "";
    assert_true(address - symbol.address < symbol.size);
    return symbol.name;
}

FILE *tool_open(const char *format, ...)
{
    AUTO(free) char *command = NULL;
    FORMAT_ARGUMENTS(command, format);
    return must_allocate(popen(command, "re")); /* NOLINT(cert-env33-c): our own commands. */
}

void tool_close(FILE *output)
{
    while (getc(output) != EOF)
        continue;
    assert_int_equal(pclose(output), 0);
}

uint64_t address_of(const char *path, const char *symbol)
{
    AUTO(tool_close) FILE *output = tool_open("nm '%s' | grep ' %s$'", path, symbol);
    char line[256];
    assert_non_null(fgets(line, sizeof line, output));
    return strtoull(line, NULL, 16);
}

char *scratch_new(void)
{
    char *directory = xstrdup(P_tmpdir "/jitbeacon-test-XXXXXX");
    assert_non_null(mkdtemp(directory));
    return directory;
}

void scratch_free(char *directory)
{
    tool_close(tool_open("rm -r '%s'", directory));
    free(directory);
}

char *scratch_copy(const char *directory, const char *name, const char *from)
{
    char *path = xformat("%s/%s", directory, name);
    tool_close(tool_open("install -D '%s' '%s'", from, path));
    return path;
}
