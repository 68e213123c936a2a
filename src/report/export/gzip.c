#include "report/export/gzip.h"

#include "base/text.h"

#include <zlib.h>

enum { BLOCK_BYTES = 1 << 16, WITH_GZIP_HEADER = 16, MEMORY_LEVEL = 8 };

struct gzip {
    FILE *out;
    z_stream stream;
    text_buffer pending; /* zlib is slow with a few bytes at a time. */
};

struct gzip *gzip_begin(FILE *out)
{
    struct gzip *gzip = xcalloc(1, sizeof *gzip);
    gzip->out = out;
    int status = deflateInit2(&gzip->stream, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + WITH_GZIP_HEADER,
                              MEMORY_LEVEL, Z_DEFAULT_STRATEGY);
    return must_allocate(status == Z_OK ? gzip : NULL);
}

static void compress_pending(struct gzip *gzip, int flush)
{
    gzip->stream.next_in = (Bytef *)gzip->pending.items;
    gzip->stream.avail_in = (uInt)gzip->pending.count;
    do {
        Bytef block[BLOCK_BYTES];
        gzip->stream.next_out = block;
        gzip->stream.avail_out = sizeof block;
        deflate(&gzip->stream, flush);
        fwrite(block, 1, sizeof block - gzip->stream.avail_out, gzip->out);
    } while (!gzip->stream.avail_out);
    gzip->pending.count = 0;
}

void gzip_write(struct gzip *gzip, const void *data, size_t size)
{
    text_append(&gzip->pending, (struct span){data, size});
    if (gzip->pending.count >= BLOCK_BYTES)
        compress_pending(gzip, Z_NO_FLUSH);
}

void gzip_end(struct gzip *gzip)
{
    compress_pending(gzip, Z_FINISH);
    deflateEnd(&gzip->stream);
    VEC_FREE(gzip->pending);
    free(gzip);
}
