/* Opening an ELF file, and what its program headers say. */
#include "formats/elf/internal.h"
#include "lib/budget.h"

#include <link.h>
#include <pthread.h>
#include <sys/auxv.h>

enum { MAX_BUILD_ID_BYTES = 64 };

static void start_libelf(void)
{
    elf_version(EV_CURRENT);
}

static Elf *handle_of_memory(const void *image, size_t size)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_libelf);
    bool is_elf = size >= SELFMAG && memcmp(image, ELFMAG, SELFMAG) == 0;
    return is_elf ? elf_memory((char *)image, size) : NULL;
}

char *elf_build_id_text(const void *id, size_t size)
{
    static const char digits[] = "0123456789abcdef";
    char hex[2 * MAX_BUILD_ID_BYTES + 1] = "";
    for (size_t i = 0; size <= MAX_BUILD_ID_BYTES && i < size; i++) {
        uint8_t byte = ((const uint8_t *)id)[i];
        hex[2 * i] = digits[byte >> 4];
        hex[2 * i + 1] = digits[byte & 15];
    }
    return xstrdup(hex);
}

/* `notes` may be NULL. */
static char *build_id_among(Elf_Data *notes)
{
    GElf_Nhdr note;
    for (size_t at = 0, name_at, body_at;
         notes && (at = gelf_getnote(notes, at, &note, &name_at, &body_at));) {
        const uint8_t *bytes = notes->d_buf;
        if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof ELF_NOTE_GNU &&
            memcmp(bytes + name_at, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0)
            return elf_build_id_text(bytes + body_at, note.n_descsz);
    }
    return NULL;
}

/* Sections go first, since the segments of a debug file need not point to anything. */
static char *read_build_id(const struct elf_file *file)
{
    char *id = NULL;
    uint64_t budget = file->image_size;
    for (struct elf_section section = {0}; !id && elf_section_next(file, &section);)
        if (section.header.sh_type == SHT_NOTE &&
            budget_take(&budget, elf_section_raw_bytes(file, &section).size))
            id = build_id_among(elf_getdata(section.handle, NULL));
    if (!elf_nextscn(file->elf, NULL))
        VEC_FOR (segment, file->segments)
            if (!id && segment->p_type == PT_NOTE && segment->p_filesz <= file->image_size &&
                budget_take(&budget, segment->p_filesz))
                id = build_id_among(elf_getdata_rawchunk(
                    file->elf, (int64_t)segment->p_offset, segment->p_filesz,
                    segment->p_align == sizeof(uint64_t) ? ELF_T_NHDR8 : ELF_T_NHDR));
    return id ? id : xstrdup("");
}

/* Takes over `elf`, which may be NULL. */
static struct elf_file *elf_file_of_handle(Elf *elf)
{
    GElf_Ehdr header;
    if (!gelf_getehdr(elf, &header)) {
        elf_end(elf);
        return NULL;
    }
    struct elf_file *file = xcalloc(1, sizeof *file);
    file->elf = elf;
    file->header = header;
    file->image = (const uint8_t *)elf_rawfile(elf, &file->image_size);
    GElf_Phdr segment;
    for (int i = 0; i < header.e_phnum && gelf_getphdr(elf, i, &segment); i++)
        VEC_PUSH(file->segments, segment);
    file->build_id = read_build_id(file);
    return file;
}

struct elf_file *elf_file_open(int fd, const char *path, const char *root)
{
    AUTO(close) int owned_fd = fd;
    struct file_view view;
    if (!file_view_open(owned_fd, &view))
        return NULL;
    struct elf_file *file = elf_file_of_handle(handle_of_memory(view.data, view.size));
    if (!file) {
        file_view_close(&view);
        return NULL;
    }
    file->view = view;
    file->path = xstrdup(path);
    file->root = xstrdup(root);
    return file;
}

struct elf_file *elf_file_open_vdso(void)
{
    const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);
    if (!header)
        return NULL;
    /* The kernel maps the whole file, and its section headers come last. */
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    return elf_file_open_image(header, size, "[vdso]");
}

struct elf_file *elf_file_open_image(const void *image, size_t size, const char *path)
{
    struct elf_file *file = elf_file_of_handle(handle_of_memory(image, size));
    if (file) {
        file->is_vdso = strcmp(path, "[vdso]") == 0;
        file->path = xstrdup(path);
        file->root = xstrdup("");
    }
    return file;
}

static struct elf_file *twin_of_one(struct elf_file *file)
{
    struct elf_file *twin =
        file ? elf_file_of_handle(handle_of_memory(file->image, file->image_size)) : NULL;
    if (!twin)
        return NULL;
    twin->original = file;
    twin->view = file->view;
    twin->is_vdso = file->is_vdso;
    twin->path = xstrdup(file->path);
    twin->root = xstrdup(file->root);
    return twin;
}

struct elf_file *elf_file_twin(struct elf_file *file)
{
    struct elf_file *twin = twin_of_one(file);
    if (!twin)
        return NULL;
    file->twin_count++;
    twin->looked_for_debug_file = file->looked_for_debug_file;
    twin->debug_file = twin_of_one(file->debug_file);
    return twin;
}

static void close_one(struct elf_file *file)
{
    if (!file)
        return;
    elf_symbols_free(file->symbols);
    const struct u64map_entry *entry;
    for (size_t at = 0; (entry = u64map_next(&file->decompressed, &at));)
        free((void *)(uintptr_t)entry->value);
    u64map_free(&file->decompressed);
    u64map_free(&file->plt.slots);
    string_pool_free(&file->names);
    VEC_FREE(file->segments);
    elf_end(file->elf);
    if (!file->original)
        file_view_close(&file->view);
    free(file->embedded_image);
    free(file->path);
    free(file->root);
    free(file->build_id);
    free(file);
}

void elf_file_close(struct elf_file *file)
{
    /* The last of an original and its twins to be closed frees the original. */
    while (file && file->twin_count-- == 0) {
        struct elf_file *original = file->original;
        close_one(file->debug_file);
        close_one(file->embedded_debug_file);
        close_one(file);
        file = original;
    }
}

bool elf_file_has_changed(const struct elf_file *file)
{
    return file_view_has_changed(&file->view) ||
           (file->debug_file && file_view_has_changed(&file->debug_file->view));
}

void elf_file_release_pages(const struct elf_file *file)
{
    file_view_release_pages(file->view.data, file->view.size);
    if (file->debug_file)
        file_view_release_pages(file->debug_file->view.data, file->debug_file->view.size);
}

uint16_t elf_file_machine(const struct elf_file *file)
{
    return file->header.e_machine;
}

uint16_t elf_file_type(const struct elf_file *file)
{
    return file->header.e_type;
}

unsigned elf_file_address_bits(const struct elf_file *file)
{
    return file->header.e_ident[EI_CLASS] == ELFCLASS32 ? 32 : 64;
}

const char *elf_file_build_id(const struct elf_file *file)
{
    return file->build_id;
}

uint64_t elf_file_entry_point(const struct elf_file *file)
{
    return file->header.e_entry;
}

bool elf_file_address_of_offset(const struct elf_file *file, uint64_t file_offset,
                                uint64_t *address)
{
    /* Segments can share a page of the file. Then the executable one is meant, and of two such,
     * the one that starts in that page. */
    int best_fit = 0;
    VEC_FOR (segment, file->segments) {
        uint64_t first_page = segment->p_offset - segment->p_offset % (uint64_t)getpagesize();
        if (segment->p_type != PT_LOAD || file_offset < first_page ||
            file_offset >= segment->p_offset + segment->p_filesz)
            continue;
        int fit = 1 + (segment->p_flags & PF_X ? 2 : 0) + (file_offset == first_page);
        if (fit > best_fit) {
            best_fit = fit;
            *address = segment->p_vaddr - segment->p_offset + file_offset;
        }
    }
    return best_fit > 0;
}

bool elf_file_has_code_at(const struct elf_file *file, uint64_t file_offset, uint64_t size)
{
    uint64_t page = (uint64_t)getpagesize();
    VEC_FOR (segment, file->segments) {
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
            file_offset >= segment->p_offset - segment->p_offset % page &&
            file_offset + size <= roundup(segment->p_offset + segment->p_filesz, page))
            return true;
    }
    return false;
}

/* As much of a segment, from `skip` bytes into it, as the file still has. */
static struct elf_bytes segment_bytes(const struct elf_file *file, const GElf_Phdr *segment,
                                      uint64_t skip)
{
    if (!segment || segment->p_offset >= file->image_size)
        return (struct elf_bytes){0};
    uint64_t size = MIN(segment->p_filesz, file->image_size - segment->p_offset);
    if (skip >= size)
        return (struct elf_bytes){0};
    return (struct elf_bytes){file->image + segment->p_offset + skip, size - skip,
                              segment->p_vaddr + skip};
}

struct elf_bytes elf_file_bytes_at(const struct elf_file *file, uint64_t address)
{
    VEC_FOR (segment, file->segments) {
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
            return segment_bytes(file, segment, address - segment->p_vaddr);
    }
    return (struct elf_bytes){0};
}

const GElf_Phdr *elf_file_segment(const struct elf_file *file, uint32_t type)
{
    VEC_FOR (segment, file->segments) {
        if (segment->p_type == type)
            return segment;
    }
    return NULL;
}

struct elf_bytes elf_file_eh_frame_hdr(const struct elf_file *file)
{
    return segment_bytes(file, elf_file_segment(file, PT_GNU_EH_FRAME), 0);
}

struct cursor elf_file_cursor(const struct elf_file *file, struct elf_bytes bytes)
{
    struct cursor cursor = cursor_over(bytes.data, bytes.size);
    cursor.swapped = (file->header.e_ident[EI_DATA] == ELFDATA2MSB) != (BYTE_ORDER == BIG_ENDIAN);
    return cursor;
}
