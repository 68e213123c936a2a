/* The one HTML file that `view` writes: the files of web/, and a profile's data in sections.
 * A new section is one function and a row in page.c. */
#pragma once

#include "model/compiles.h"
#include "report/selection.h"
#include "report/view/section.h"

struct view_options {
    const char *source_directory; /* Where to look for source files first, or NULL. */
    bool has_no_source;
};

/* The page knows functions, threads, processes and code loads by the profile's own indexes, and
 * times as elapsed_ns gives them. */
struct view_source {
    struct profile *profile; /* A section may add functions: they are written last. */
    const struct compiles *compiles;
    const char *title;
    const struct view_options *options;
};

/* One that adds nothing is left out of the page, and profile.has() then says so. */
typedef void view_section_writer(const struct view_source *source, struct view_section *section);

view_section_writer view_write_profile;
view_section_writer view_write_findings;
view_section_writer view_write_traced;
view_section_writer view_write_threads;
view_section_writer view_write_marks, view_write_moments, view_write_guesses, view_write_entries;

/* Writes the sections about machine code, whose number varies. */
void view_write_code(const struct view_source *source, FILE *stream);

/* Which of the panels for traced calls have anything to show. */
json_t *view_panels_json(const struct profile *profile);

void view_section_write(const struct view_section *section, const char *name, FILE *stream);

void view_write_page(struct profile *profile, const char *title, const struct view_options *options,
                     FILE *stream);
