/* Makes one change of each kind, after a load. */
#include <jitbeacon/jitbeacon.h>

int main(void)
{
    static const char code[16];
    static const char *const modes[] = {"eager", "lazy", NULL};
    int64_t threshold =
        jb_knob_declare(&(struct jb_knob){sizeof(struct jb_knob), "threshold", .max = 100});
    int64_t mode = jb_knob_declare(&(struct jb_knob){sizeof(struct jb_knob), "mode",
                                                     .type = JB_KNOB_CHOICE, .choices = modes});
    return jb_code_load("f", code, sizeof code, NULL) < 0 || jb_knob_set(threshold, 50) ||
           jb_knob_set(threshold, 101) == 0 || jb_knob_get(mode) != 1 || jb_bar("g*\033[2J") ||
           jb_allow("good") || jb_enable("gdb") || jb_enable("gdb") || jb_disable("gdb");
}
