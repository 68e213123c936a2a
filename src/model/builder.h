/* Turns events into a profile. */
#pragma once

#include "model/profile.h"

struct profile_builder;

struct profile_builder *profile_builder_new(void);
struct event_sink *profile_builder_sink(struct profile_builder *builder);

/* Names the samples, and frees the builder. */
struct profile *profile_builder_finish(struct profile_builder *builder);
