/* Compresses into a stream, which need not be a file. */
#pragma once

#include <stdio.h>

struct gzip;

struct gzip *gzip_begin(FILE *out);
void gzip_write(struct gzip *gzip, const void *data, size_t size);

/* Writes the rest, and frees it. */
void gzip_end(struct gzip *gzip);
