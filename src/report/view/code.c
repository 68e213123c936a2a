#include "report/view/code.h"

void view_write_code(const struct view_source *source, FILE *stream)
{
    AUTO(annotator_close) struct annotator *annotator = NULL;
    AUTO(error_free)
    struct error *error =
        annotator_open(source->profile, &(struct annotator_options){.at_ns = NO_TIME}, &annotator);
    if (error || !annotator->bodies.all.count)
        return;
    AUTO(free) uint32_t *listed_in = view_write_listings(source, annotator, stream);
    AUTO(view_section_free) struct view_section *bodies = view_section_new();
    view_write_bodies(source, &annotator->bodies, listed_in, bodies);
    view_section_write(bodies, "code", stream);
    AUTO(view_section_free) struct view_section *sites = view_section_new();
    view_write_sites(&annotator->bodies, sites);
    view_section_write(sites, "sites", stream);
}
