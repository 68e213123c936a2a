#include "adapters/pypy/section_list.h"

#include "lib/crash/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The variables of one source file lie together. In the builds tried, these two are 32 bytes apart
 * at most. */
enum { REACH_WORDS = 32, MAX_LIST_BYTES = 4096 };

#define VARIABLE "PYPYLOG"

/* The caller frees it. PyPy removes the variable unless the file's name has a %d. */
static char *setting_at_start(void)
{
    const char *value = getenv(VARIABLE);
    if (value)
        return strdup(value);
    FILE *environment = fopen("/proc/self/environ", "re");
    if (!environment)
        return NULL;
    char *entry = NULL, *setting = NULL;
    size_t capacity = 0;
    while (!setting && getdelim(&entry, &capacity, '\0', environment) > 0)
        if (strncmp(entry, VARIABLE "=", strlen(VARIABLE "=")) == 0)
            setting = strdup(entry + strlen(VARIABLE "="));
    free(entry);
    fclose(environment);
    return setting;
}

static bool points_to(struct jbi_memory *memory, char **variable, const char *list)
{
    char text[MAX_LIST_BYTES];
    size_t size = strlen(list) + 1;
    uintptr_t address;
    return size <= sizeof text &&
           jbi_memory_read(memory, (uintptr_t)variable, &address, sizeof address) && address &&
           jbi_memory_read(memory, address, text, size) && memcmp(text, list, size) == 0;
}

static char **only_pointer_to(const char *list, char **middle)
{
    struct jbi_memory *memory = calloc(1, sizeof *memory);
    if (!memory)
        return NULL;
    jbi_memory_open(memory);
    char **found = NULL;
    int count = 0;
    for (char **variable = middle - REACH_WORDS; variable <= middle + REACH_WORDS; variable++) {
        if (points_to(memory, variable, list)) {
            found = variable;
            count++;
        }
    }
    jbi_memory_close(memory);
    free(memory);
    return count == 1 ? found : NULL;
}

char **section_list_find(const void *neighbour, const char **reason)
{
    char *setting = setting_at_start(), **found = NULL;
    char *colon = setting && setting[0] != '+' ? strchr(setting, ':') : NULL;
    if (!setting || !setting[0]) {
        *reason = "PYPYLOG was removed from its environment, as PyPy does for its children unless "
                  "the log's name has a %d";
    } else if (!colon) {
        *reason = "a PYPYLOG that is not of the form SECTIONS:FILE makes PyPy log only times";
    } else {
        *colon = '\0';
        *reason = "its list of log sections was not found";
        found = only_pointer_to(setting, (char **)neighbour);
    }
    free(setting);
    return found;
}

bool section_list_selects(const char *list, const char *name, size_t length)
{
    for (;;) {
        size_t entry_length = strcspn(list, ",");
        if (entry_length <= length && memcmp(list, name, entry_length) == 0)
            return true;
        if (!list[entry_length])
            return false;
        list += entry_length + 1;
    }
}
