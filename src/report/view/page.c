#include "report/view/page.h"

#include "report/view/web_files.h"

#include <inttypes.h>
#include <sys/random.h>

static const struct {
    const char *name;
    view_section_writer *write;
} sections[] = {
    {"findings", view_write_findings},
    {"traced", view_write_traced},
    {"threads", view_write_threads},
    {"marks", view_write_marks},
    {"moments", view_write_moments},
    {"guesses", view_write_guesses},
    {"entries", view_write_entries},
    /* Last, since the others may add functions. */
    {"profile", view_write_profile},
};

static void write_base64(FILE *stream, const char *data, size_t size)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t at = 0; at < size; at += 3) {
        size_t count = MIN(size - at, 3);
        uint32_t group = 0;
        for (size_t i = 0; i < count; i++)
            group |= (uint32_t)(uint8_t)data[at + i] << (16 - 8 * i);
        for (size_t i = 0; i < 4; i++)
            putc_unlocked(i <= count ? digits[group >> (18 - 6 * i) & 63] : '=', stream);
    }
}

static bool has_suffix(const struct web_file *file, const char *suffix)
{
    return strcmp(strrchr(file->name, '.'), suffix) == 0;
}

/* Each module stays a module, with a data: URL for an address. */
static void write_code(FILE *stream, uint64_t nonce)
{
    fprintf(stream, "<style nonce=\"%016" PRIx64 "\">\n", nonce);
    for (const struct web_file *file = web_files; file->name; file++)
        fputs(has_suffix(file, ".css") ? file->text : "", stream);
    fprintf(stream, "</style>\n<script type=\"importmap\" nonce=\"%016" PRIx64 "\">{\"imports\": {",
            nonce);
    const char *separator = "";
    for (const struct web_file *file = web_files; file->name; file++) {
        if (!has_suffix(file, ".js") || has_suffix(file, ".svg.js"))
            continue;
        AUTO(free) char *text = xformat("%s//# sourceURL=%s\n", file->text, file->name);
        fprintf(stream, "%s\n\"%s\": \"data:text/javascript;base64,", separator, file->name);
        write_base64(stream, text, strlen(text));
        fputc('"', stream);
        separator = ",";
    }
    fprintf(stream,
            "}}</script>\n<script type=\"module\" nonce=\"%016" PRIx64
            "\">import 'main.js';</script>\n",
            nonce);
}

static void write_head(FILE *stream)
{
    uint64_t nonce = 0;
    getentropy(&nonce, sizeof nonce);
    fprintf(stream,
            "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
            "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
            "script-src 'nonce-%016" PRIx64 "'; style-src 'nonce-%016" PRIx64 "'; img-src data:; "
            "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'\">\n"
            "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
            "<link rel=\"icon\" href=\"data:,\">\n<title>jitbeacon</title>\n",
            nonce, nonce);
    write_code(stream, nonce);
    fputs("</head>\n", stream);
}

void view_section_write(const struct view_section *section, const char *name, FILE *stream)
{
    if (view_section_is_empty(section))
        return;
    AUTO(vec) text_buffer packed = view_section_pack(section);
    fprintf(stream, "<script type=\"text/plain\" id=\"section-%s\">", name);
    write_base64(stream, packed.items, packed.count);
    fputs("</script>\n", stream);
}

/* Nothing of the profile is in the markup, so no name can become any. */
void view_write_page(struct profile *profile, const char *title, const struct view_options *options,
                     FILE *stream)
{
    CLEANUP(compiles_free) struct compiles compiles = compiles_of(profile, 0);
    struct view_source source = {
        .profile = profile, .compiles = &compiles, .title = title, .options = options};
    write_head(stream);
    fputs("<body>\n<noscript>This profile needs JavaScript to be shown.</noscript>\n", stream);
    view_write_code(&source, stream);
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        AUTO(view_section_free) struct view_section *section = view_section_new();
        sections[i].write(&source, section);
        view_section_write(section, sections[i].name, stream);
    }
    fputs("</body>\n</html>\n", stream);
}
