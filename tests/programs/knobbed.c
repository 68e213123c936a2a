/* A stand-in for a JIT with knobs. It sleeps less the larger `batch` is. The choices of `trick` are
 * faster still, but for the first they crash, hang or print something else. */
#include <jitbeacon/jitbeacon.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum { NONE, CRASH, HANG, LIE };

int main(void)
{
    static const char *const tricks[] = {"none", "crash", "hang", "lie", NULL};
    struct jb_knob batch = {sizeof batch, "batch", .min = 1, .max = 1000, .default_value = 10};
    struct jb_knob trick = {sizeof trick, "trick", .type = JB_KNOB_CHOICE, .choices = tricks};
    double size = jb_knob_get(jb_knob_declare(&batch));
    int chosen = (int)jb_knob_get(jb_knob_declare(&trick));
    if (chosen == CRASH)
        raise(SIGKILL);
    if (chosen == HANG)
        pause();
    if (chosen == NONE)
        usleep(size > 15 ? 1000 : 150000);
    puts(chosen == LIE ? "wrong" : "right");
    return 0;
}
