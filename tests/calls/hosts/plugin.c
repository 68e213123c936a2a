/* A module with its own hidden copy of the library, whose calls are inlined here. */
#include <jitbeacon/jitbeacon.h>

JB_API jb_token plugin_enter(int64_t function);
JB_API void plugin_leave(jb_token token);
JB_API int64_t plugin_function(const char *name, const char *file, int line);

jb_token plugin_enter(int64_t function)
{
    return jb_enter(function);
}

void plugin_leave(jb_token token)
{
    jb_leave(token);
}

int64_t plugin_function(const char *name, const char *file, int line)
{
    return jb_function(name, file, line);
}
