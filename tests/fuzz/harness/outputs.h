/* What a parser lets through can still break the model, or whatever prints it. */
#pragma once

#include "formats/source.h"
#include "harness/target.h"
#include "model/builder.h"
#include "report/terminal.h"

/* Its text goes nowhere. The variant decides whether it is narrow and has colours. */
struct terminal discarding_terminal(unsigned variant);

/* Frees the error, and returns whether there was none. */
bool succeeded(struct error *error);

/* Makes the one output that the variant chooses. Returns whether the profile holds anything. */
bool use_profile(struct profile *profile, unsigned variant);
bool use_builder(struct profile_builder *builder, unsigned variant);

/* The same, for the input as a file of that format and name. */
bool use_source(const struct source_format *format, const char *path, struct input input);
