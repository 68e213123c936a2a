#include "adapters/luajit/vmdef.h"

#include "adapters/luajit/source.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

enum { OPCODE_WIDTH = 6, MAX_OPCODES = 256 };

struct vmdef {
    char *search_path; /* NULL once it has been searched. */
    char *version, *text;
    LIST_OF(const char *) tables[VMDEF_TABLE_COUNT];
    char opcodes[VMDEF_OPCODES + 1][MAX_OPCODES][OPCODE_WIDTH + 1];
};

struct vmdef *vmdef_new(const char *search_path, const char *version)
{
    struct vmdef *vmdef = calloc(1, sizeof *vmdef);
    if (vmdef && (vmdef->version = strdup(version)))
        vmdef->search_path = strdup(search_path);
    return vmdef;
}

void vmdef_free(struct vmdef *vmdef)
{
    if (!vmdef)
        return;
    for (size_t i = 0; i < VMDEF_TABLE_COUNT; i++)
        free(vmdef->tables[i].items);
    free(vmdef->search_path);
    free(vmdef->version);
    free(vmdef->text);
    free(vmdef);
}

/* The file has named its version since versions stopped being "2.1.0-beta3" and "2.0.5". */
static bool is_for_version(const char *text, const char *version)
{
    const char *named = strstr(text, "\"LuaJIT 2");
    if (!named)
        return strstr(version, "beta") || strlen(version) == strlen("LuaJIT 2.0.5");
    return strncmp(named + 1, version, strlen(version)) == 0;
}

static char *find_text(char *search_path, const char *version)
{
    for (char *pattern; (pattern = strsep(&search_path, ";"));) {
        char path[PATH_MAX], *before = strsep(&pattern, "?");
        if (!pattern)
            continue;
        snprintf(path, sizeof path, "%sjit/vmdef%s", before, pattern);
        char *text = source_read_file(path);
        if (text && is_for_version(text, version))
            return text;
        free(text);
    }
    return NULL;
}

/* A program may have replaced package.path. A new state has the one that LuaJIT was built with. */
static int find_text_on_built_in_path(lua_State *L)
{
    struct vmdef *vmdef = lua_touserdata(L, 1);
    lua_pushboolean(L, true);
    lua_setfield(L, LUA_REGISTRYINDEX, "LUA_NOENV");
    lua_pushcclosure(L, luaopen_package, 0);
    lua_call(L, 0, 1);
    lua_getfield(L, -1, "path");
    char *search_path = strdup(luaL_optlstring(L, -1, "", NULL));
    vmdef->text = find_text(search_path, vmdef->version);
    free(search_path);
    return 0;
}

static void read_text(struct vmdef *vmdef)
{
    vmdef->text = find_text(vmdef->search_path, vmdef->version);
    lua_State *fresh = vmdef->text ? NULL : luaL_newstate();
    if (fresh) {
        lua_cpcall(fresh, find_text_on_built_in_path, vmdef);
        lua_close(fresh);
    }
}

/* One string, in which each name is padded with spaces. */
static void read_opcodes(struct vmdef *vmdef, enum vmdef_table table, const char *quote)
{
    const char *names = quote + 1;
    size_t count = strcspn(names, "\"") / OPCODE_WIDTH;
    for (size_t i = 0; i < count && i < MAX_OPCODES; i++) {
        char *name = memcpy(vmdef->opcodes[table][i], names + i * OPCODE_WIDTH, OPCODE_WIDTH);
        *strchrnul(name, ' ') = '\0';
        if (!LIST_ADD(vmdef->tables[table], name))
            return;
    }
}

/* A table of strings that have no escapes. */
static void read_words(struct vmdef *vmdef, enum vmdef_table table, char *at)
{
    while ((at = strpbrk(at, "\"}")) && *at == '"') {
        const char *word = at + 1;
        if (!(at = strchr(word, '"')) || !LIST_ADD(vmdef->tables[table], word))
            return;
        *at++ = '\0';
    }
}

static void read_tables(struct vmdef *vmdef)
{
    static const char *const headings[VMDEF_TABLE_COUNT] = {
        "\nbcnames = \"", "\nirnames = \"", "\nirfpm = {",  "\nirfield = {",
        "\nircall = {",   "\ntraceerr = {", "\nffnames = {"};
    char *starts[VMDEF_TABLE_COUNT];
    for (size_t i = 0; i < VMDEF_TABLE_COUNT; i++)
        starts[i] = strstr(vmdef->text, headings[i]);
    for (enum vmdef_table table = 0; table < VMDEF_TABLE_COUNT; table++) {
        char *opening = starts[table] ? starts[table] + strlen(headings[table]) - 1 : NULL;
        if (opening && table <= VMDEF_OPCODES)
            read_opcodes(vmdef, table, opening);
        else if (opening)
            read_words(vmdef, table, opening);
    }
}

const char *vmdef_word(struct vmdef *vmdef, enum vmdef_table table, uint32_t number)
{
    if (!vmdef)
        return NULL;
    if (vmdef->search_path) {
        read_text(vmdef);
        if (vmdef->text)
            read_tables(vmdef);
        free(vmdef->search_path);
        vmdef->search_path = NULL;
    }
    return number < vmdef->tables[table].count ? vmdef->tables[table].items[number] : NULL;
}
