#include "report/top/screen.h"

#include "base/text.h"

#include <locale.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <term.h>

enum { ESCAPE_DELAY_MS = 25, COLOUR_COUNT = 8 };

static struct {
    SCREEN *curses;
    struct terminal abilities;
    int keys_fd;
    volatile sig_atomic_t is_shown;
    struct termios users_modes;
    char farewell[256]; /* What undoes our use of the terminal. */
} screen;

bool screen_is_possible(void)
{
    int status;
    if (setupterm(NULL, STDOUT_FILENO, &status) != OK)
        return false;
    bool can_move = tigetstr("cup") != NULL;
    del_curterm(cur_term);
    return can_move;
}

/* Safe in a signal handler, as curses is not. */
static void rescue_terminal(void)
{
    if (screen.is_shown && write(STDOUT_FILENO, screen.farewell, strlen(screen.farewell)) >= 0)
        tcsetattr(screen.keys_fd, TCSANOW, &screen.users_modes);
    screen.is_shown = false;
}

static void on_fault(int number)
{
    rescue_terminal();
    raise(number);
}

static void prepare_rescue(void)
{
    static const char *const capabilities[] = {"sgr0", "cnorm", "rmkx", "rmcup"};
    for (size_t i = 0; i < COUNT_OF(capabilities); i++) {
        const char *text = tigetstr(capabilities[i]);
        size_t used = strlen(screen.farewell);
        if (text && !strstr(text, "$<"))
            snprintf(screen.farewell + used, sizeof screen.farewell - used, "%s", text);
    }
    static const int faults[] = {SIGABRT, SIGFPE, SIGILL, SIGSEGV};
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        struct sigaction old;
        if (sigaction(faults[i], NULL, &old) == 0 && old.sa_handler == SIG_DFL)
            sigaction(faults[i],
                      &(struct sigaction){.sa_handler = on_fault, .sa_flags = (int)SA_RESETHAND},
                      NULL);
    }
    atexit(rescue_terminal);
}

static void do_nothing(int number)
{
    (void)number;
}

/* Curses takes over those of these signals that have no handler, and they are the recorder's. */
static SCREEN *start_curses(FILE *keys)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGTSTP, SIGWINCH};
    struct sigaction old[COUNT_OF(numbers)];
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sigaction(numbers[i], &(struct sigaction){.sa_handler = do_nothing}, &old[i]);
    SCREEN *curses = newterm(NULL, stdout, keys);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sigaction(numbers[i], &old[i], NULL);
    return curses;
}

static bool open_screen(FILE *keys)
{
    screen.abilities = terminal_of(stdout, STDOUT_FILENO);
    if (screen.abilities.has_unicode)
        setlocale(LC_CTYPE, "");
    screen.curses = start_curses(keys);
    if (!screen.curses)
        return false;
    prepare_rescue();
    raw();
    noecho();
    nodelay(stdscr, TRUE);
    keypad(stdscr, TRUE);
    set_escdelay(ESCAPE_DELAY_MS);
    typeahead(-1);
    curs_set(0);
    screen.abilities.has_colour = screen.abilities.has_colour && has_colors() &&
                                  start_color() == OK && use_default_colors() == OK;
    for (short colour = 1; screen.abilities.has_colour && colour < COLOUR_COUNT; colour++)
        init_pair(colour, colour, -1);
    return true;
}

bool screen_show(FILE *keys)
{
    if (screen.is_shown)
        return true;
    screen.keys_fd = fileno(keys);
    tcgetattr(screen.keys_fd, &screen.users_modes);
    if (screen.curses)
        def_shell_mode();
    else if (!open_screen(keys))
        return false;
    screen.is_shown = true;
    refresh();
    return true;
}

void screen_hide(void)
{
    if (screen.is_shown)
        endwin();
    screen.is_shown = false;
}

void screen_close(void)
{
    screen_hide();
    if (screen.curses)
        delscreen(TAKE(screen.curses));
}

struct screen_size screen_size(void)
{
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col &&
        is_term_resized(size.ws_row, size.ws_col))
        resizeterm(size.ws_row, size.ws_col);
    return (struct screen_size){(size_t)LINES, (size_t)COLS};
}

int screen_read_key(void)
{
    static const int keys[][2] = {
        {KEY_UP, PRESSED_UP},         {KEY_DOWN, PRESSED_DOWN},
        {KEY_LEFT, PRESSED_LEFT},     {KEY_RIGHT, PRESSED_RIGHT},
        {KEY_PPAGE, PRESSED_PAGE_UP}, {KEY_NPAGE, PRESSED_PAGE_DOWN},
        {KEY_HOME, PRESSED_HOME},     {KEY_END, PRESSED_END},
        {KEY_ENTER, PRESSED_ENTER},   {'\n', PRESSED_ENTER},
        {'\r', PRESSED_ENTER},        {KEY_BACKSPACE, PRESSED_BACKSPACE},
        {'\b', PRESSED_BACKSPACE},    {0x7f, PRESSED_BACKSPACE},
        {ERR, PRESSED_NOTHING},
    };
    int key = getch();
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (keys[i][0] == key)
            return keys[i][1];
    return key <= UINT8_MAX ? key : 0;
}

void screen_begin(void)
{
    erase();
}

static attr_t attribute_of(long code)
{
    enum { BOLD = 1, FAINT = 2, FIRST_COLOUR = 30 };
    if (code == BOLD || code == FAINT)
        return code == BOLD ? A_BOLD : A_DIM;
    bool is_colour = code > FIRST_COLOUR && code < FIRST_COLOUR + COLOUR_COUNT;
    return is_colour && screen.abilities.has_colour ? COLOR_PAIR(code - FIRST_COLOUR) : A_NORMAL;
}

/* `column` is where it starts, and may be left of the screen. Returns where it ends. */
static long draw_text(int row, long column, const char *text)
{
    long width = (long)text_width(text), end = column + width;
    if (end <= 0 || column >= COLS)
        return end;
    if (column < 0) {
        text = text_tail(text, (size_t)end);
        column = end - (long)text_width(text);
    }
    struct span shown = text_head(text, (size_t)(COLS - column));
    move(row, (int)column);
    if (screen.abilities.has_unicode) {
        addnstr(shown.text, (int)shown.length);
        return end;
    }
    for (const char *at = shown.text; at < shown.text + shown.length;) {
        size_t length = 1;
        while ((at[length] & 0xc0) == 0x80)
            length++;
        AUTO(free) char *character = xformat("%.*s", (int)length, at);
        for (size_t i = text_width(character); i > 0; i--)
            addch(length == 1 ? (chtype)*at : '?');
        at += length;
    }
    return end;
}

void screen_draw(size_t row, struct span line, size_t skipped, bool is_highlighted)
{
    if (row >= (size_t)LINES)
        return;
    AUTO(free) char *copy = xformat("%.*s", (int)line.length, line.text);
    attrset(is_highlighted ? A_REVERSE : A_NORMAL);
    mvhline((int)row, 0, ' ', COLS);
    long column = -(long)skipped;
    for (char *rest = copy; rest;) {
        column = draw_text((int)row, column, strsep(&rest, "\033"));
        if (!rest || *rest != '[')
            continue;
        long code = strtol(rest + 1, &rest, 10);
        rest += *rest == 'm';
        attrset(is_highlighted ? A_REVERSE : attribute_of(code));
    }
    attrset(A_NORMAL);
}

void screen_commit(void)
{
    refresh();
}

void screen_forget(void)
{
    clearok(curscr, TRUE);
}
