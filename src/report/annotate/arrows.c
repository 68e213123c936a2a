#include "report/annotate/arrows.h"

#include "base/sort.h"

/* A longer line is more in the way than of help. Its ends are still marked. */
enum { LONGEST_JUMP_ROWS = 80, LONGEST_LOOP_ROWS = 5000 };

enum { UP = 1, DOWN = 2, RIGHT = 4, LEFT = 8 };
enum { IS_DRAWN = 1, IS_JUMPED_TO = 2 };

/* The jumps of one kind to one target share a line. */
struct arrow {
    uint32_t top, bottom, target, length;
    bool is_loop;
};

static bool is_drawable(const struct row *row, uint32_t index)
{
    uint32_t distance = MAX(index, row->target_row) - MIN(index, row->target_row);
    return row->target_row != NO_ID && !row->is_data && distance &&
           distance <= (row->closes_loop ? LONGEST_LOOP_ROWS : LONGEST_JUMP_ROWS);
}

static bool has_room(const struct arrows *arrows, const struct arrow *arrow, size_t lane)
{
    for (uint32_t i = arrow->top; i <= arrow->bottom; i++)
        if (arrows->cells[i][lane])
            return false;
    return true;
}

static void draw(struct arrows *arrows, const struct arrow *arrow)
{
    size_t lane = arrow->is_loop ? JUMP_LANES : 0, end = arrow->is_loop ? LANES : JUMP_LANES;
    while (lane < end && !has_room(arrows, arrow, lane))
        lane++;
    if (lane == end)
        return;
    arrows->is_used[lane] = true;
    for (uint32_t i = arrow->top; i <= arrow->bottom; i++) {
        const struct row *row = &arrows->rows->items[i];
        bool is_source = row->target_row == arrow->target && row->closes_loop == arrow->is_loop &&
                         is_drawable(row, i);
        arrows->marks[i] |= is_source ? IS_DRAWN : 0;
        arrows->cells[i][lane] = (i > arrow->top ? UP : 0) | (i < arrow->bottom ? DOWN : 0) |
                                 (is_source || i == arrow->target ? RIGHT : 0);
    }
}

struct arrows arrows_draw(const row_list *rows)
{
    struct arrows arrows = {rows, xcalloc(rows->count + 1, LANES),
                            .marks = xcalloc(rows->count + 1, 1)};
    AUTO(vec) VEC(struct arrow) all = {0};
    CLEANUP(u64map_free) struct u64map by_target = {0};
    VEC_RESERVE(all, 1);
    for (uint32_t i = 0; i < rows->count; i++) {
        const struct row *row = &rows->items[i];
        uint32_t target = row->target_row;
        if (target != NO_ID)
            arrows.marks[target] |= IS_JUMPED_TO;
        if (!is_drawable(row, i))
            continue;
        uint64_t *slot = u64map_slot(&by_target, key_of_pair(row->closes_loop, target));
        if (!*slot) {
            VEC_PUSH(all,
                     (struct arrow){MIN(i, target), .target = target, .is_loop = row->closes_loop});
            *slot = all.count;
        }
        struct arrow *arrow = &all.items[*slot - 1];
        arrow->bottom = MAX(i, target);
        arrow->length = arrow->bottom - arrow->top;
    }
    VEC_SORT_BY(all, .length);
    VEC_FOR (arrow, all)
        draw(&arrows, arrow);
    return arrows;
}

void arrows_free(struct arrows *arrows)
{
    free(arrows->cells);
    free(arrows->marks);
}

size_t arrows_width(const struct arrows *arrows)
{
    size_t width = 1;
    for (size_t lane = 0; lane < LANES; lane++)
        width += arrows->is_used[lane];
    return width;
}

static const char *glyph(unsigned sides, bool is_loop, bool has_unicode)
{
    static const char *const glyphs[][3] = {
        [0] = {" ", " ", " "},
        [UP | DOWN] = {"|", "│", "┃"},
        [DOWN | RIGHT] = {",", "┌", "┏"},
        [UP | RIGHT] = {"`", "└", "┗"},
        [UP | DOWN | RIGHT] = {"+", "├", "┣"},
        [LEFT | RIGHT] = {"-", "─", "─"},
        [LEFT | RIGHT | DOWN] = {"+", "┬", "┰"},
        [LEFT | RIGHT | UP] = {"+", "┴", "┸"},
        [LEFT | RIGHT | UP | DOWN] = {"+", "┼", "╂"},
    };
    return glyphs[sides][has_unicode ? 1 + is_loop : 0];
}

static const char *head_of(const struct arrows *arrows, uint32_t index, bool has_unicode)
{
    const struct row *row = &arrows->rows->items[index];
    if (arrows->marks[index] & IS_JUMPED_TO)
        return has_unicode ? "►" : ">";
    if (arrows->marks[index] & IS_DRAWN)
        return glyph(LEFT | RIGHT, false, has_unicode);
    if (row->target_row == NO_ID || row->is_data)
        return " ";
    if (row->target_row <= index)
        return has_unicode ? "↑" : "^";
    return has_unicode ? "↓" : "v";
}

void arrows_append(const struct arrows *arrows, uint32_t row, bool is_above, bool has_unicode,
                   text_buffer *line)
{
    bool is_crossed = false;
    for (size_t lane = LANES; lane-- > 0;) {
        unsigned sides = arrows->cells[row][lane];
        if (is_above)
            sides = sides & UP ? UP | DOWN : 0;
        /* A line that only passes behind another does not join it. */
        if (is_crossed && sides != (UP | DOWN))
            sides |= LEFT | RIGHT;
        is_crossed |= (sides & RIGHT) != 0;
        if (arrows->is_used[lane])
            text_append(line, span_of(glyph(sides, lane >= JUMP_LANES, has_unicode)));
    }
    text_append(line, span_of(is_above ? " " : head_of(arrows, row, has_unicode)));
}
