#include "formats/source.h"
#include "model/builder.h"

struct error *profile_open(const char *path, struct profile **profile)
{
    struct profile_builder *builder = profile_builder_new();
    const char *format = "";
    struct error *error = source_read(path, profile_builder_sink(builder), &format);
    AUTO(profile_close) struct profile *built = profile_builder_finish(builder);
    if (error)
        return error;
    built->format = format;
    *profile = TAKE(built);
    return NULL;
}
